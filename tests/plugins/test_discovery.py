import subprocess
import sys
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from harnessweaver import Plugin, errors, load, provider
from harnessweaver.plugins.registry import Registry
from harnessweaver.spec.checks.reach import check_reach
from tests.support.specfiles import install, load_files, refusal_of, write_files

PLUGIN = """
from pydantic import BaseModel
import harnessweaver as hw

class Config(BaseModel):
    limit: int = 1

@hw.provider(port="Guardrail", name="words", config=Config)
class Words:
    def __init__(self, config):
        raise RuntimeError(f"built with {config.limit}")

@hw.provider(port="Guardrail", name="future", contract="^2")
class Future: ...

@hw.middleware(hooks=["tool.before"], fail_mode="open", band="platform")
async def audit(event, env): ...

@hw.runner("blind", reaches=["input.before", "model.before", "model.after"])
class Blind: ...

@hw.adapter("maps", wraps=["builtins.dict"], reaches=[])
class Maps: ...

plugin = hw.Plugin(
    "acme", "1.0.0", providers=(Words, Future), middleware=(audit,), runners=(Blind,),
    adapters=(Maps,), profiles={"house": "house.yaml"}, templates={"desk": "desk"},
)
"""
WORDS = "guardrails: {input: [{use: acme.words, limit: 7}]}\n"


@pytest.fixture
def acme(tmp_path, monkeypatch):
    files = {
        "acme_pkg/__init__.py": PLUGIN,
        "acme_pkg/house.yaml": WORDS,
        "acme_pkg/desk/harness.yaml": "{}",
        "faulty_pkg.py": "raise RuntimeError('no licence')",
    }
    points = {"acme": "acme_pkg:plugin", "faulty": "faulty_pkg:plugin", "alias": "acme_pkg:plugin"}
    install(tmp_path / "site", monkeypatch, "acme", points, files)
    yield
    sys.modules.pop("acme_pkg", None)


pytestmark = pytest.mark.usefixtures("acme")


def test_only_what_the_spec_names_is_imported_and_nothing_is_built(tmp_path):
    load_files(tmp_path, "guardrails: {input: [{use: acme.words, enabled: false}]}")
    assert "acme_pkg" not in sys.modules
    spec = load_files(tmp_path, WORDS)
    with pytest.raises(errors.SpecError, match="built with 7"):
        spec.build("Guardrail", spec.guardrails.input[0])


def test_a_plain_spec_imports_no_other_plugin_and_no_heavy_library(tmp_path):
    write_files(tmp_path, {"harness.yaml": "extends: profile://agent\nmodels: scripted"})
    script = "import sys, harnessweaver as hw; hw.load_spec('.'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    others = {f"harnessweaver.providers.{name}" for name in ("openai", "otel", "monty", "cel")}
    assert not {*loaded.split()} & {*others, "django", "openai", "opentelemetry.sdk"}


@pytest.mark.parametrize("use", [WORDS, "extends: profile://acme.house"])
def test_a_plugin_outside_the_allow_list_is_not_even_imported(tmp_path, use):
    spec = f"plugins: {{allow: [openai]}}\n{use}"
    assert refusal_of(tmp_path, spec, kind=errors.PluginNotAllowed).startswith("harness.yaml:2")
    assert "acme_pkg" not in sys.modules


def test_profiles_and_templates_come_from_the_plugin_s_package(tmp_path):
    (guard,) = load_files(tmp_path, "extends: profile://acme.house").guardrails.input
    assert (guard.use, guard.band) == ("acme.words", "platform")
    assert Registry().template("acme.desk") == tmp_path / "site/acme_pkg/desk"
    assert "Did you mean 'acme.house'" in refusal_of(tmp_path, "extends: profile://acme.hous")


@pytest.mark.parametrize(
    ("item", "kind", "message"),
    [
        ("faulty.x", errors.SpecError, "(acme 1.0) can't be imported: RuntimeError: no licence"),
        ("alias.words", errors.PluginConflict, "must be equal"),
        ("acme.future", errors.IncompatibleContract, "needs contract ^2"),
        ("acme.word", errors.UnknownProvider, "Did you mean 'acme.words'"),
        ("{use: acme.words, limt: 2}", errors.SpecError, "Did you mean 'limit'"),
    ],
)
def test_a_named_plugin_s_faults_are_explained(tmp_path, item, kind, message):
    assert message in refusal_of(tmp_path, f"guardrails: {{input: [{item}]}}", kind=kind)


def test_two_distributions_cannot_claim_one_namespace(tmp_path, monkeypatch):
    install(tmp_path / "more", monkeypatch, "rival", {"acme": "rival:plugin"}, {})
    assert "acme 1.0 and rival 1.0" in refusal_of(tmp_path, WORDS, kind=errors.PluginConflict)


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ("'acme', '1.0.0'", errors.PluginConflict),
        ("'pii', '1.0.0'", errors.PluginConflict),
        ("'twin', '1.0.0'", errors.PluginConflict),
        ("'desk', '1.0.0', providers=(Words, Words)", errors.PluginConflict),
        ("'desk', '1.0.0', contract='>=2'", errors.IncompatibleContract),
        ("'unlisted', '1.0.0'", errors.PluginNotAllowed),
        ("'desk', '1.0.0', providers=(dict,)", errors.SpecError),
    ],
)
def test_a_local_plugin_cannot_shadow_or_skip_a_check(tmp_path, arguments, kind):
    files = {
        "first.py": "import harnessweaver as hw\nplugin = hw.Plugin('twin', '1.0.0')",
        "second.py": f"{PLUGIN}\nplugin = hw.Plugin({arguments})",
    }
    spec = "plugins: {local: [first, second], allow: [acme, pii, twin, desk]}"
    assert refusal_of(tmp_path, spec, files, kind).startswith("harness.yaml:1: plugins.local[1]")


def test_middleware_gets_its_band_from_the_item_the_layer_or_itself(tmp_path):
    spec = load_files(
        tmp_path,
        """
        extends: house.yaml
        middleware: [acme.audit, {use: acme.audit, band: app}]
        tasks: {a: {middleware: [acme.audit]}}
        """,
        {"house.yaml": "middleware: [{use: acme.audit, fail_mode: closed}]"},
    )
    items = (*spec.middleware, *spec.tasks["a"].middleware)
    assert [item.band for item in items] == ["baseline", "platform", "app", "task"]
    files = {"house.yaml": "middleware: [acme.audit]"}
    assert "must fail closed" in refusal_of(tmp_path, "extends: house.yaml", files)
    assert "only an org profile" in refusal_of(tmp_path, "middleware: {use: a.b, band: baseline}")


@pytest.mark.parametrize(
    ("house", "hook"),
    [
        ("guardrails: {output: [pii.regex]}", "output.before"),
        ("middleware: [{use: acme.audit, fail_mode: closed}]", "tool.before"),
        ("budgets: {per_run: {max_tool_calls: 3}}", "tool.before"),
        ("policy: {rules: [{when: 'true', effect: deny}]}", "tool.before"),
    ],
)
def test_a_runner_must_reach_what_the_baseline_and_the_budget_need(tmp_path, house, hook):
    spec = "extends: house.yaml\ntasks: {a: {runner: acme.blind, tools: [pay]}}"
    message = refusal_of(tmp_path, spec, {"house.yaml": house}, errors.UnreachableHook)
    assert f"harness.yaml:2: tasks.a.runner: The runner acme.blind doesn't fire {hook}" in message
    assert "(house.yaml:1)" in message
    reached = "guardrails: {input: [pii.regex]}\nbudgets: {per_run: {max_usd: 1, deadline: 1m}}"
    assert load_files(tmp_path, spec, {"house.yaml": reached}).tasks["a"].runner.use == "acme.blind"


def test_the_direct_runner_loads_under_a_baseline_that_guards_context(tmp_path):
    house = {"house.yaml": "guardrails: {context: [injection.heuristic]}"}
    assert load_files(tmp_path, "extends: house.yaml\ntasks: {a: {}}", house).guardrails.context


def test_an_adapter_is_held_to_a_cap_on_tool_calls_only_if_someone_asked_for_it(tmp_path):
    spec = "extends: profile://agent\nplugins: {allow: [acme]}\n"
    maps = Registry().adapter_for({}, "acme.maps")
    check_reach(load_files(tmp_path, spec), maps, None)
    with pytest.raises(errors.UnreachableHook, match=r"The adapter acme\.maps doesn't fire tool"):
        check_reach(
            load_files(tmp_path, spec + "budgets: {per_run: {max_tool_calls: 3}}"), maps, None
        )


def test_the_dashboards_store_lacks_no_method(tmp_path):
    assert load_files(tmp_path, "state: {use: django.store}").warnings == ()


def test_a_provider_that_lacks_its_methods_or_cannot_be_built_says_so(tmp_path):
    (warning,) = load_files(tmp_path, WORDS).warnings
    assert "acme.words lacks methods of the Guardrail port: check" in str(warning)
    with pytest.raises(errors.SpecError, match=r"Guardrail acme\.words can't be built: Runtime"):
        load(tmp_path)


def test_a_model_provider_with_its_own_max_retries_gets_the_specs(tmp_path):
    class Config(BaseModel):
        max_retries: int = 0

    @provider(port="ModelProvider", name="model", config=Config)
    class Model:
        def __init__(self, config):
            self.config = config

    own = Plugin("own", "1.0.0", providers=[Model])
    spec = load_files(tmp_path, "models: {provider: own.model, max_retries: 5}", plugins=[own])
    assert spec.build("ModelProvider", spec.models.selection).config.max_retries == 5


def test_an_adapter_is_matched_along_the_mro_among_named_plugins():
    with pytest.raises(errors.UnknownProvider, match=r"No adapter wraps collections\.OrderedDict"):
        Registry().adapter_for(OrderedDict())
    assert Registry(allow=["acme"]).adapter_for(OrderedDict()).name == "acme.maps"
    assert Registry().adapter_for(object(), "acme.maps").name == "acme.maps"


def test_threads_that_race_to_load_a_plugin_all_find_its_adapter():
    registry = Registry(allow=["acme"])
    with ThreadPoolExecutor(12) as threads:
        found = threads.map(registry.adapter_for, [{}] * 12)
    assert [each.name for each in found] == ["acme.maps"] * 12
