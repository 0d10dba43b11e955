"""A rule's `when:` expression."""

import operator
import re
from functools import lru_cache
from typing import Any

from .templating import STRING, Program, Variables, plain

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_OPERAND = rf"(?:-?\d+(?:\.\d+)?|[A-Za-z_]\w*(?:\.\w+|\[(?:\d+|{STRING})\])*|{STRING})"
_COMPARISON = re.compile(
    rf"(?P<before>^|\(|\b(?:and|or|not)\s)\s*(?P<left>{_OPERAND})\s*(?P<order>[<>]=?)\s*(?P<right>{_OPERAND})"
    rf"(?=\s*(?:$|\)|\b(?:and|or)\b))|{STRING}"
)


def _ordered(left: Any, order: str, right: Any) -> bool:
    # The engine orders values of different types by type, so a missing `data.free` would be less than 10
    # and the label "3" greater.
    try:
        return bool(_ORDERS[order](*(float(v) if isinstance(v, str) else v for v in (left, right))))
    except (TypeError, ValueError):
        return isinstance(left, str) and isinstance(right, str) and bool(_ORDERS[order](left, right))


def _compare_by_value(found: re.Match[str]) -> str:
    if found["order"] is None:
        return found[0]
    return f"{found['before']} ordered({found['left']}, '{found['order']}', {found['right']})"


@lru_cache(maxsize=32768)
def compiled_condition(expression: str) -> Program:
    expression = expression.strip()
    if expression.startswith("{{") and expression.endswith("}}"):
        expression = expression[2:-2].strip()
    program = Program(f"{{% if {_COMPARISON.sub(_compare_by_value, expression)} %}}yes{{% endif %}}")
    program.engine.undefined_behavior = "chainable"  # an event without the field simply does not match
    program.engine.add_global("ordered", _ordered)
    return program


def holds(expression: str, variables: Variables) -> bool:
    return bool(plain(compiled_condition(expression).render(variables)))
