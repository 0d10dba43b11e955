import re
from collections import Counter

from tests.harness.stack import ROOT
from tocsin.store.queries import QUERIES


def test_no_statement_hides_another_of_the_same_name():
    text = "\n".join(file.read_text() for file in (ROOT / "store/sql").iterdir())
    assert Counter(re.findall(r"^-- name: (\w+)", text, re.M)) == Counter(QUERIES.keys())
