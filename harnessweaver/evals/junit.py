"""Suites' results as the JUnit XML that CI systems show."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harnessweaver.contract.evals import CaseResult, SuiteResult

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def why_it_failed(case: CaseResult) -> list[str]:
    failed = {name: grade for name, grade in case.grades.items() if not grade.passed}
    reasons = [f"{name}: {grade.reason or 'It failed.'}" for name, grade in failed.items()]
    return [*reasons, f"run: {case.error.message}"] if reasons and case.error else reasons


def junit_xml(results: Iterable[SuiteResult]) -> bytes:
    root, everything = Element("testsuites", name="harnessweaver"), list[CaseResult]()
    for result in results:
        name = _legal(f"{result.task}.{result.suite}")
        suite = SubElement(root, "testsuite", _counts(result.cases), name=name)
        everything += result.cases
        for case in result.cases:
            names = {"classname": name, "name": _legal(case.id)}
            element = SubElement(suite, "testcase", names, time=f"{case.seconds:.3f}")
            if reasons := [_legal(reason) for reason in why_it_failed(case)]:
                kind = "regression" if case.id in result.regressions else "failure"
                failure = SubElement(element, "failure", type=kind, message=reasons[0])
                failure.text = "\n".join(reasons)
    root.attrib |= _counts(tuple(everything))
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _counts(cases: tuple[CaseResult, ...]) -> dict[str, str]:
    return {
        "tests": str(len(cases)),
        "failures": str(sum(not case.passed for case in cases)),
        "errors": "0",
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _legal(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", text)
