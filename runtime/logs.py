"""Logs: one JSON object a line on standard error, with ids and codes only."""

import logging
import sys
import traceback
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ..schema.errors import ConfigurationError, Unavailable

if TYPE_CHECKING:
    from structlog.typing import EventDict, FilteringBoundLogger


class _LateLogger:
    """Few commands ever log, and structlog is slow to import."""

    @cached_property
    def _logger(self) -> Any:
        import structlog

        return structlog.get_logger()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._logger, name)


log = cast("FilteringBoundLogger", _LateLogger())


def describe(error: BaseException) -> str:
    """An exception's own text can quote an address or a body, so only ours and the system's are shown."""
    if isinstance(error, Unavailable | ConfigurationError):
        return str(error)
    code = getattr(error, "sqlstate", None) or getattr(error, "err_code", None)
    if isinstance(error, OSError) and error.errno:
        code = f"errno {error.errno}"
    return f"{type(error).__name__} ({code})" if code else type(error).__name__


def _describe_exception(_logger: Any, _method: str, event: "EventDict") -> "EventDict":
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if isinstance(error, BaseException):
        frames = traceback.extract_tb(error.__traceback__)[-8:]
        event["error"] = describe(error)
        event["at"] = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    return event


class _Libraries(logging.Handler):
    """Passes on what libraries log, without the values that they would put into it."""

    def emit(self, record: logging.LogRecord) -> None:
        summary = str(record.msg).partition("\n")[0] if record.args or record.name == "asyncio" else "error"
        log.warning(summary[:120].partition("(")[0], library=record.name, exc_info=record.exc_info)


def configure_logs(**context: object) -> None:
    import structlog

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _describe_exception,
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    structlog.contextvars.bind_contextvars(**context)
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
