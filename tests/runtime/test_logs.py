import json
import subprocess
import sys

PROGRAM = """
import asyncio, logging
from tocsin.runtime.logs import configure_logs, log

async def fail():
    raise ValueError("ada@" + "example.com")

async def main():
    asyncio.create_task(fail())
    await asyncio.sleep(0)

configure_logs()
asyncio.run(main())
logging.getLogger("library").error("cannot reach %s", "ada@example.com")
logging.getLogger("library").error("cannot reach ada@example.com")
log.error("ours", exc_info=KeyError("ada@example.com"))
"""


def test_neither_exceptions_nor_libraries_put_values_in_the_log():
    output = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stderr
    assert [json.loads(line).get("error") for line in output.splitlines()] == ["ValueError", None, None, "KeyError"]
    assert "example.com" not in output
