import re
from collections import Counter

from tests.support import ROOT


def test_no_two_classes_have_one_name():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "interaudit").rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class (\w+)", text, re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
