"""The template engine: compiles an author's text, and fills it in without mixing values into the markup."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextvars import ContextVar
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any, Protocol

import minijinja
import msgspec

from . import values
from .reasons import Reason, Refusal

# Rendered text: the author's markup at even positions, inserted values at odd ones.
Text = tuple[str, ...]

MAX_RENDERED_LENGTH = 1024 * 1024
FULL_FUEL = 1_000_000  # engine instructions for one rendering
# The engine recurses along a chain of operators or branches, and a long enough one crashes the process.
_MAX_TAG = 4096  # characters, apart from its strings
_MAX_BRANCHES = 500
_MAX_HINTED = 2000  # names to look through for one that is spelt alike

_NO_READER = "t() and the filters for dates and numbers work only in a template's subject, body and html"

_HOLE = "\0"  # marks where a value goes; no template may contain it
STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
# What is never closed runs to the end, so that no text is scanned twice.
_ANY_STRING = r""""(?:\\.|[^"\\])*(?:"|\\?\Z)|'(?:\\.|[^'\\])*(?:'|\\?\Z)"""
_TAG = re.compile(
    r"\{#.*?(?:#\}|\Z)|\{%[-+]?\s*raw\b.*?(?:\bendraw\s*[-+]?%\}|\Z)"  # comments and raw blocks are not code
    rf"|(\{{\{{(?>{_ANY_STRING}|.)*?(?:\}}\}}|\Z)|\{{%(?>{_ANY_STRING}|.)*?(?:%\}}|\Z))",
    re.S,
)
_PRINT = re.compile(r"(\{\{[-+]?)(.*?)([-+]?\}\})", re.S)
_PATH = re.compile(rf"\s*(?!loop\.)[A-Za-z_]\w*(\.\w+|\[(\w+|{STRING})\])*\s*(\|\s*default\([^()]*\)\s*)?")
_SUBSCRIPT = re.compile(r"""\[\s*["']([\w-]+)["']\s*\]|\.get\(\s*["']([\w-]+)["']""")
_CAPTURE = re.compile(r"\bend(set|macro|filter|call|block)\b|\brecursive\b")
_FORMAT = re.compile(
    r"""(?:\|\s*|\bfilter\s+|\bmap\s*\(\s*["'])(date|time|datetime|relative|duration|number|percent|currency)\b"""
)
_TRANSLATION = re.compile(r"(?<![\w.])t\s*\(")


def plain(text: Text) -> str:
    return "".join(text)


def as_value(value: str) -> Text:
    return ("", value)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    choices = list(islice(choices, _MAX_HINTED + 1))
    close = get_close_matches(word, choices, n=1) if len(choices) <= _MAX_HINTED else []
    return f"; did you mean {close[0]!r}?" if close else ""


class OutOfFuel(Refusal):
    pass


class Localiser(Protocol):
    """Knows the reader's language and clock. Both methods raise Refusal."""

    def format(self, name: str, value: Any, *arguments: Any, **options: Any) -> str: ...

    def translate(self, key: Any, arguments: Mapping[str, Any], *, html: bool) -> Text | None: ...


class Variables:
    """What templates can refer to. One instance serves any number of renderings."""

    __slots__ = ("localiser", "names", "spellings")

    def __init__(self, names: Mapping[str, Any], localiser: Localiser | None = None) -> None:
        self.names, self.localiser = names, localiser
        self.spellings: values.Spellings = {}

    def has(self, path: str) -> bool:
        """Whether a dotted path such as `data.host` leads to something other than null."""
        value: Any = self.names
        for step in path.split("."):
            if not isinstance(value, Mapping):
                return False
            value = value.get(step)
        return value is not None


class _Rendering:
    """Collects the values of the rendering under way."""

    __slots__ = ("computed", "inserted", "length", "spellings", "variables")

    def __init__(self, variables: Variables) -> None:
        self.variables, self.spellings = variables, variables.spellings
        self.inserted: list[str] = []
        self.length = 0  # of those, which the engine's own limit does not see
        self.computed = False  # the value about to be printed is an expression's, not simply the event's


class _Phrase:
    """What `t` gives. Printed as it is, it keeps markup and values apart. Whatever a filter makes of it is a value."""

    __slots__ = ("_text",)

    def __init__(self, text: Text) -> None:
        self._text = text

    def __str__(self) -> str:
        return plain(self._text)

    __repr__ = __str__


_rendering: ContextVar[_Rendering] = ContextVar("rendering")


def _spell(value: Any) -> str:
    rendering = _rendering.get()
    if type(value) is _Phrase:
        value = str(value)
    if rendering.computed:
        rendering.computed = False
        return "" if value is None else values.spell(value)  # `{{ x if y }}` gives None when y is false
    return value if type(value) is str else values.as_written(value, rendering.spellings)


def _note_computed() -> None:
    _rendering.get().computed = True


def _mark_computed(tag: re.Match[str]) -> str:
    printed = _PRINT.fullmatch(tag[0])
    if printed is None or _PATH.fullmatch(printed[2]) or "{" in re.sub(STRING, "", printed[2]):
        return tag[0]
    return f"{printed[1]} [({printed[2]}), _computed()][0] {printed[3]}"


def _set_aside(value: Any) -> str:
    rendering = _rendering.get()
    if type(value) is _Phrase:
        rendering.computed = False
        return "".join([_set_aside(piece) if n % 2 else piece for n, piece in enumerate(value._text)])
    # `safe` and `escape` give a subclass of str, which could not be stored.
    text = value if type(value) is str and not rendering.computed else str.__str__(_spell(value))
    rendering.inserted.append(text)
    rendering.length += len(text)
    if rendering.length > MAX_RENDERED_LENGTH:
        raise _too_long()
    return _HOLE


def _localiser() -> Localiser:
    if (localiser := _rendering.get().variables.localiser) is None:
        raise Refusal(Reason.TEMPLATE_ERROR, _NO_READER)
    return localiser


def _too_long() -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"the text is longer than {MAX_RENDERED_LENGTH} characters")


def _default(value: Any, fallback: Any = "", boolean: bool = False) -> Any:
    """Unlike the engine's own, it replaces null too."""
    return fallback if value is None or (boolean and not value) else value


def _to_json(value: Any, indent: int = 0) -> str:
    json = (
        values.encode(str(value)).decode()
        if isinstance(value, str | _Phrase)
        else values.as_written(value, _rendering.get().spellings)
    )
    return msgspec.json.format(json, indent=indent) if indent else json


class Program:
    """One compiled template. Raises Refusal for bad syntax."""

    def __init__(self, source: str, *, html: bool = False, fuel: int = FULL_FUEL) -> None:
        tags = [tag for tag in _TAG.findall(source) if tag]
        if any(len(re.sub(_ANY_STRING, "''", tag, flags=re.S)) > _MAX_TAG for tag in tags if len(tag) > _MAX_TAG):
            raise Refusal(Reason.TEMPLATE_ERROR, f"a tag is not closed, or has over {_MAX_TAG} characters of code")
        code = "\n".join(tags)
        self._code = re.sub(_ANY_STRING, "''", _SUBSCRIPT.sub(r".\1\2", code), flags=re.S)
        if len(re.findall(r"\belif\b", self._code)) > _MAX_BRANCHES:
            raise Refusal(Reason.TEMPLATE_ERROR, f"a template can have {_MAX_BRANCHES} elif at most")
        self._words = tuple(set(re.findall(r"(?<![\w.])\w+", code)))  # handing a variable over costs time
        # The engine escapes HTML itself. And a template that captures its own output, to filter or reuse it,
        # must see the real text; all that it makes then counts as a value.
        self._sets_values_aside = not html and not _CAPTURE.search(self._code)
        self._as_written, self._is_html, self.tags = source, html, code
        self._formats = frozenset(_FORMAT.findall(code))
        self.translates = bool(_TRANSLATION.search(self._code)) and not re.search(r"\bmacro\s+t\b", self._code)
        self.engine = minijinja.Environment(
            debug=False,  # or errors would quote the event
            fuel=fuel,
            undefined_behavior="semi_strict",  # type: ignore[call-overload]  # missing from the stubs
            auto_escape_callback=(lambda _: "html") if html else None,
            finalizer=_set_aside if self._sets_values_aside else _spell,
            filters={"tojson": _to_json, "default": _default, "d": _default},
            globals={"_computed": _note_computed},
        )
        for name in self._formats:
            self.engine.add_filter(name, partial(self._format, name))
        if self.translates:
            self.engine.add_global("t", self._translate)
        if _HOLE in source:
            raise Refusal(Reason.TEMPLATE_ERROR, "a template cannot contain a NUL character")
        try:
            self.engine.add_template("main", source)  # first as it is, for errors in the author's own terms
            self._source = _TAG.sub(_mark_computed, source)
            self.engine.add_template("main", self._source)
        except minijinja.TemplateError as error:
            raise Refusal(Reason.TEMPLATE_ERROR, f"bad syntax in line {error.line}: {error.detail}") from None

    def with_fuel(self, fuel: int) -> "Program":
        """A copy, since another thread may be rendering this one."""
        return compiled(self._as_written, html=self._is_html, fuel=fuel)

    def render(self, variables: Variables) -> Text:
        rendering = _Rendering(variables)
        given, spellings = variables.names, variables.spellings
        context = {name: values.view(given[name], spellings) for name in self._words if name in given}
        token = _rendering.set(rendering)
        try:
            output = self.engine.render_template("main", **context)
        except minijinja.TemplateError as error:
            raise self._explain(error, variables) from None
        except Refusal:
            raise
        except Exception as error:  # raised by a method or filter of ours that the template misused
            raise Refusal(Reason.TEMPLATE_ERROR, f"invalid call ({type(error).__name__})") from None
        finally:
            _rendering.reset(token)

        if len(output) + rendering.length > MAX_RENDERED_LENGTH:
            raise _too_long()
        if not self._sets_values_aside:
            return as_value(output)
        text = [""] * (2 * len(rendering.inserted) + 1)
        text[0::2], text[1::2] = output.split(_HOLE), rendering.inserted
        return tuple(text)

    def _format(self, name: str, value: Any, /, *arguments: Any, **options: Any) -> str:
        if value is None:  # which is also how the engine hands over what is undefined
            paths = re.findall(rf"(?<![\w.])([A-Za-z_][\w.-]*)\s*\|\s*{name}\b", self._code)
            missing = (path for path in paths if not _rendering.get().variables.has(path))
            raise Refusal(Reason.MISSING_VARIABLE, f"{next(missing, f'the value for {name}')} is missing")
        return _localiser().format(name, values.respelt(value, _rendering.get().spellings), *arguments, **options)

    def _translate(self, key: Any, /, **given: Any) -> Any:
        spellings = _rendering.get().spellings
        arguments = {name: values.respelt(value, spellings) for name, value in given.items() if value is not None}
        if (text := _localiser().translate(key, arguments, html=self._is_html)) is None:
            is_own = f'"{key}"' in self.tags or f"'{key}'" in self.tags  # or else it is the event's, and private
            raise Refusal(Reason.TEMPLATE_ERROR, f"there is no string {repr(key) if is_own else 'with that key'}")
        if self._is_html:
            return minijinja.safe(plain(text))
        return _Phrase(text) if self._sets_values_aside else plain(text)

    @cached_property
    def is_personal(self) -> bool:
        return self.uses("person")

    @cached_property
    def is_local(self) -> bool:
        """Whether it can come out differently in another locale or zone."""
        return bool(self.translates or self._formats) or self.uses("locale") or self.uses("timezone")

    @property
    def free_names(self) -> set[str]:
        """The variables that it needs to be given."""
        assigned = re.findall(r"\b(?:set|macro)\s+(\w+)", self._code)
        own = {*assigned, *self.engine.globals, "loop", "caller"}
        return set(self.engine.undeclared_variables_in_template("main")) - own

    def uses(self, path: str) -> bool:
        """Whether the template refers to a variable, to a part of it, or to a whole that holds it."""
        return any(f"{path}.".startswith(f"{used}.") or used.startswith(f"{path}.") for used in self._paths)

    @cached_property
    def _paths(self) -> set[str]:
        written = re.findall(r"(?<![\w.])[A-Za-z_]\w*(?:\.[\w-]+)*", self._code)
        # `data.items()` uses all of data, and `data.a-1` may be a subtraction.
        return {*written, *(re.sub(r"\.(items|keys|values)$|-.*", "", path) for path in written)}

    def problem(self, known: Collection[str]) -> str | None:
        """A mistake that the engine would report only when it ran that line."""
        if re.search(r"\{%[-+]?\s*(include|import|from|extends)\b", self._code):
            return "a template cannot include or import another"
        for kind, before in (("filter", r"\|\s*"), ("test", r"\bis\s+(?:not\s+)?")):
            for name in re.findall(rf"{before}(\w+)", self._code):
                if not self.engine.eval_expr(f"name is {kind}", name=name):
                    return f"unknown {kind} {name!r}"
        if "locale" not in known and (self.translates or _FORMAT.search(self._code)):
            return _NO_READER
        for name in sorted(self.free_names.difference(known)):
            return f"unknown variable {name!r}: an event's own fields are under data, as in data.{name}" + did_you_mean(
                name, known
            )
        return None

    def _explain(self, error: minijinja.TemplateError, variables: Variables) -> Refusal:
        # The engine's own description can quote values, so only its kind and place are passed on.
        if error.kind == "OutOfFuel":
            return OutOfFuel(Reason.TEMPLATE_ERROR, f"line {error.line} takes too much work to render")
        if error.kind != "UndefinedError":
            return Refusal(Reason.TEMPLATE_ERROR, f"{error.kind} in line {error.line}")
        start, end = error.range or (0, 0)
        source = self._source.encode()
        # The range may cover only a filter or a path's last step, so look back to the start of its tag.
        start = max(source.rfind(b"{{", 0, start + 2), source.rfind(b"{%", 0, start + 2), 0)
        place = source[start:end].decode(errors="ignore")
        paths = re.findall(r"[A-Za-z_]\w*(?:\.[\w-]+)+", _SUBSCRIPT.sub(r".\1\2", place))
        missing = [path for path in paths if not variables.has(path)]
        name = missing[-1] if missing else place.strip("{%- ")
        return Refusal(Reason.MISSING_VARIABLE, f"{name} is missing")


compiled = lru_cache(maxsize=32768)(Program)


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def fill(source: str, variables: Variables) -> str:
    """Renders a setting that is usually a constant, such as an address."""
    return plain(compiled(source).render(variables)) if is_template(source) else source
