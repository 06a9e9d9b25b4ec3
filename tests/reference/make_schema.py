"""Writes into result.schema.json what the code's types settle: names, reasons and checks' details.

python tests/reference/make_schema.py
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from importlib import resources
from pathlib import Path
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from interaudit.results import CheckName, Interaction, Model, Reason, Status, TermTest, Verdict
from interaudit.text.checks import MODULES

PATH = Path(str(resources.files("interaudit").joinpath("result.schema.json")))
# A float that is not finite is written as null.
# Keys that results of earlier releases lack, and that are therefore not required.
LATER_KEYS = (
    "corrected",
    "effects",
    "needed",
    "caveats",
    "disagreement",
    "added",
    "adjusted_errors",
    "averaged",
    "standpoint",
    "two_step_averaged",
    "deciding",
    "crossover",
    "eta_squared",
    "r_squared_change",
    "straight",
    "steps",
)
LATER_MODEL_KEYS = ("observations", "errors", "weights", "imputations", "correlation", "kind")
SIMPLE = {
    str: "string",
    int: "integer",
    float: ["number", "null"],
    bool: "boolean",
    NoneType: "null",
}


def described(kind):
    if kind in SIMPLE:
        return {"type": SIMPLE[kind]}
    if kind is CheckName:
        return described(str)
    if kind is TermTest:
        return {"$ref": "#/$defs/test"}
    if is_dataclass(kind):
        properties = {name: described(own) for name, own in get_type_hints(kind).items()}
        # A field with a default may be later than a stored result.
        required = [own.name for own in fields(kind) if own.default is own.default_factory]
        return {"type": "object", "required": required, "properties": properties}
    if is_typeddict(kind):
        properties = {name: described(own) for name, own in get_type_hints(kind).items()}
        return {
            "type": "object",
            "required": sorted(kind.__required_keys__),
            "properties": properties,
        }
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return {"anyOf": [described(option) for option in arguments]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin is Mapping:
        return {"type": "object", "additionalProperties": described(arguments[1])}
    return {"type": "array", "items": described(arguments[0])}


def schema():
    whole = json.loads(PATH.read_text(encoding="utf-8"))
    check, interaction = (whole["$defs"][name]["properties"] for name in ("check", "interaction"))
    check["status"], check["failed"] = {"enum": list(Status)}, described(bool)
    interaction["verdict"] = {"enum": list(Verdict)}
    interaction["reason"] = {"type": "string", "examples": list(Reason)}
    model = whole["$defs"]["model"]["properties"]
    for record, known, names in (
        (Interaction, interaction, LATER_KEYS),
        (Model, model, LATER_MODEL_KEYS),
    ):
        known.update({name: described(get_type_hints(record)[name]) for name in names})
    interaction["checks"]["properties"] = {
        name: {
            "allOf": [
                {"$ref": "#/$defs/check"},
                described(getattr(module, f"{name.capitalize()}Details")),
            ]
        }
        for name, module in MODULES.items()
    }
    several = whole["oneOf"][1]["properties"]
    several["without_interaction"], several["across_models"] = (
        described(list[str]),
        {"type": "object"},
    )
    return json.loads(json.dumps(whole))


if __name__ == "__main__":
    PATH.write_text(json.dumps(schema(), indent=1) + "\n", encoding="utf-8")
