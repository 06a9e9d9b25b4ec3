import json

import jsonschema
import pytest

import interaudit
from benchmarks.scenarios import SCENARIOS
from tests.reference.make_schema import PATH, schema
from tests.support import ROOT, draw

SCHEMA = json.loads(PATH.read_text(encoding="utf-8"))


def test_the_schema_is_up_to_date():
    assert schema() == SCHEMA, "Run tests/reference/make_schema.py"


def test_a_stored_result_of_format_1_fits_the_schema():
    stored = json.loads((ROOT / "tests/reference/result-format-1.json").read_text())
    jsonschema.validate(stored, SCHEMA)


@pytest.mark.parametrize("name", ["omitted-moderation", "missing-slope", "floor", "log-scale"])
def test_every_detail_of_every_check_is_in_the_schema(name):
    document = interaudit.audit(draw(name), SCENARIOS[name].formula, simulations=19).to_dict()
    jsonschema.validate(document, SCHEMA)
    described = SCHEMA["$defs"]["interaction"]["properties"]["checks"]["properties"]
    for check, found in document["interactions"][0]["checks"].items():
        known = {
            *described[check]["allOf"][1]["properties"],
            *SCHEMA["$defs"]["check"]["properties"],
        }
        assert set(found) <= known
