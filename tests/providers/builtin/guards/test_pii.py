import pytest
from pydantic import ValidationError

from benchmarks.pii import accuracy, labelled_sentences
from tests.support.guards import checked, guard, redacted
from tests.support.publicdata import public_data

PII = guard("pii.regex")


@pytest.mark.parametrize(
    ("entity", "sentence", "value"),
    [
        ("EMAIL", "Write to <>.", "ada.o'neil+desk@mail.example.co.uk"),
        ("EMAIL", "(<>)", "josé.müller@exämple.de"),
        ("EMAIL", "请联系<>谢谢", "li@example.cn"),
        ("EMAIL", "mail <> now", "ada\u200b@exam\u00adple.com"),
        ("EMAIL", "mail <> now", "ａｄａ＠ｅｘａｍｐｌｅ．ｃｏｍ"),
        ("CREDIT_CARD", "<>", "4111111111111111"),
        ("CREDIT_CARD", "Refund order 1234 to <> 12/27.", "4111 1111 1111 1111"),
        ("CREDIT_CARD", "Use <>, please", "3782-822463-10005"),
        ("CREDIT_CARD", "7,<>,EUR", "5555555555554444"),
        ("CREDIT_CARD", "It is <>.", "４１１１　１１１１　１１１１　１１１１"),
        ("CREDIT_CARD", "It is <>.", "4111\u200b1111\u200d1111\u20601111"),
        ("CREDIT_CARD", "It is <>.", "٤١١١١١١١١١١١١١١١"),
        ("CREDIT_CARD", "It is <>².", "4111\u00a01111\u00a01111\u00a01111"),
        ("CREDIT_CARD", "my card no. <> is lost", "630427373398"),
        ("IBAN", "Pay <> and tell me", "BE68 5390 0754 7034"),
        ("IBAN", "Pay <>.", "GB82 WEST 1234 5698 7654 32"),
        ("IBAN", "iban:<>", "de89370400440532013000"),
        ("SSN", "It is <>.", "123-45-6789"),
        ("SSN", "My social security number is <>", "123456789"),
        ("SSN", "SSN <>", "123 45 6789"),
        ("IP_ADDRESS", "from <>:8080", "203.0.113.7"),
        ("IP_ADDRESS", "see http://<>/x", "10.0.0.1"),
        ("IP_ADDRESS", "Update the server at <>.", "10.2.3.4"),
        ("IP_ADDRESS", "addr:<>: refused", "2001:db8::8a2e:370:7334"),
        ("IP_ADDRESS", "[<>]:443", "2001:0db8:85a3:0000:0000:8a2e:0370:7334"),
        ("PHONE", "<>", "(415) 555-0132"),
        ("PHONE", "Try <> 2 times", "+1 415 555 0132"),
        ("PHONE", "Try <>.", "+44 (0)20 7946 0958"),
        ("PHONE", "Try <>.", "+14155550132"),
        ("PHONE", "Try <>.", "(+49) 30 901820"),
        ("PHONE", "Try <> today", "415.555.0132 ext. 12"),
        ("PHONE", "Try <> today", "020 7946 0958"),
        ("PHONE", "Tel.<>", "555-0132"),
        ("PHONE", '{"mobileNumber": "<>"}', "4155550132"),
        ("PHONE", "Could someone ring me on <>?", "91 234 56"),
        ("PHONE", "Stop sending texts to <>", "71-33-52-22"),
        ("PHONE", "My number is <>", "5550132"),
        ("PHONE", "Ada Byron\n<> (office)\n", "555 0132"),
        ("PHONE", "Head of Sales\n<> mobile", "555 0132"),
        ("PHONE", "Sales: <>", "415-555-0132"),
        ("PHONE", "<>-Fax", "415-555-0132"),
        ("PHONE", "Teléfono: <>", "612 345 678"),
        ("PHONE", "Telefon: <>", "030/901820"),
        ("PHONE", "Meine Handynummer ist <>", "0171/2345678"),
        ("PHONE", "Try <>.", "+49 (0) 89 / 123 456 78"),
        ("PHONE", "Try <>.", "+ 44 7700 900123"),
        ("PHONE", "Try <>.", "415 - 555 - 0132"),
        ("PHONE", "Try <>.", "+44(0)2079460958"),
        ("PHONE", "Try <>.", "(0)20 7946 0958"),
        ("PHONE", "Contact No. <>", "91234567"),
        ("PHONE", "My mobile number should be <>.", "6175550123"),
        ("PHONE", "The callback number for me is <>.", "6175550123"),
        ("PHONE", "I am on <>.", "07700900123"),
        ("PHONE", "Mobile: <>", "(06 1) 234 5678"),
        ("PHONE", "Llámame al <> mañana.", "612 34 56 78"),
        ("PHONE", "我的手机号是<>。", "13812345678"),
        ("PHONE", "Телефон: <>", "123-45-67"),
        ("PHONE", "Call the customer on <>.", "4155550132"),
        ("EMAIL", "https://shop.example/?u=<>&next=1", "bob%40example.com"),
        ("EMAIL", "Write to <>.", "bob@xn--80ak6aa92e.xn--p1ai"),
        ("CREDIT_CARD", "Credit card account number <>", "4242424242424242"),
        ("IBAN", "Pay <> now", "GB29 NWBK 601613 31926819"),
        ("IBAN", "Pay <> now", "DE 89 3704 0044 0532 0130 00"),
        ("SSN", "<> is my SSN.", "219099999"),
        ("IP_ADDRESS", "After the update <> stopped answering.", "172.16.4.2"),
    ],
)
def test_removes_the_whole_value_and_nothing_else(entity, sentence, value):
    text = sentence.replace("<>", value)
    result = checked(PII, text)
    assert result.content == sentence.replace("<>", f"[{entity}]")
    (finding,) = result.findings
    assert (text[finding.start : finding.end], finding.private) == (value, True)
    assert (result.action, result.reason) == ("redact", f"Found {entity}.")


@pytest.mark.parametrize(
    "text",
    [
        "Refund order 4000123412341234, order #112-3456789-1234567 and order no. 415-555-0132.",
        "Invoice INV-2024-001234, PO 4500012345, ticket 20240115-0042, RMA 123-45-6789.",
        "At 2026-01-05T09:00:00.123456+01:00, 2026-01-05 09:00:00 -0800 or 05.01.2026 10:30.",
        "The message was sent at 1767603600, or 1767603600123 in milliseconds.",
        "Call me on 2026-01-05, or call on 05/01/2026 between 10:00-12:30.",
        "Ids 550e8400-e29b-41d4-a716-446655440000 and 12345678-1234-1234-1234-123456789012.",
        "Version 10.2.3.4, v1.2.3.4, Chrome/120.0.0.0, build 10.0.19045.3803, 1.2.3.4.5.",
        "We upgraded from 1.2.3.4 to 1.2.4.0.",
        "It cost $4,111,111.11, 1 234 567,89 EUR, €1234567890 or 1.234.567.890 in all.",
        "Revenue rose +1 234 567.00 and phone sales were 12 500 000.",
        "We sold 1200000 mobile phones, and the phone costs 1299000 yen.",
        "Card 4111 1111 1111 1112 fails the checksum, and so does GB82 WEST 1234 5698 7654 33.",
        "ISBN 978-0-306-40615-7, 0-306-40615-2, barcode 4006381333931, ZIP 02134-1234.",
        "Tracking 1Z999AA10123456784 and 9400 1118 9922 3197 4284 90.",
        "User id 4155550132, customer number 41555501, message id 4111111111111111.",
        "Pi is 3.141592653589793 and p is 0.4111111111111111 at +37.7749295, -122.4194155.",
        "The office is at 17031 2202 Main St; call a taxi to 9816 2140 High Road.",
        "items[1::2], std::vector, 00:1A:2B:3C:4D:5E, logo@2x.png, git@example.com:a/b, a@1.2.3",
        "The 2024-2025 call plan has 100 200 300 400 500 minutes.",
        "Bestellnummer 0171-2345678, commande n° 01 23 45 67 89, 手机订单号13812345678。",
        '{"order_id": "415-555-0132"}, tracking code 0123 456 7890, account 0123 4567 89.',
        "Rp 1.250.000.000, kernel 5.15.0.91, pkg==1.2.3.4, mask 255.255.255.0.",
        "Message 1234567890 was delivered. 手机很好但是我还没有收到货13812345678",
        "\ud800 \x00 é",
        "",
    ],
)
def test_leaves_business_text_alone(text):
    assert redacted(PII, text) == text


def test_a_second_number_shares_the_label_of_the_first():
    assert redacted(PII, "Phone: 555 0132 or 555 0199") == "Phone: [PHONE] or [PHONE]"
    listed = "Phones: 555 0132, 555 0199 and 12345678 more"
    assert redacted(PII, listed) == "Phones: [PHONE], [PHONE] and 12345678 more"


def test_numbers_side_by_side_are_told_apart():
    assert redacted(PII, "tel 555 0132 4111 1111 1111 1111") == "tel [PHONE] [CREDIT_CARD]"


def test_entities_and_replacement_are_settings():
    cards = guard("pii.regex", entities=["CREDIT_CARD"], replacement="<{entity} {0}>")
    assert redacted(cards, "a@b.example 4111111111111111") == "a@b.example <CREDIT_CARD {0}>"
    with pytest.raises(ValidationError, match="IBAN"):
        guard("pii.regex", entities=["NAME"])


def test_recall_and_precision_on_public_data():
    found = accuracy(labelled_sentences(public_data("pii/sentences.jsonl")), PII.spans)
    assert found.recall >= 0.90
    assert found.precision >= 0.97
