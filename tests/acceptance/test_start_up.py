import subprocess
import sys

SLOW = {"pydantic", "phonenumbers", "minijinja", "yaml", "asyncpg", "nats", "structlog", "fastapi", "httpx"}


def test_listing_the_commands_imports_nothing_that_only_some_need():
    program = "import sys, tocsin.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True, check=True).stdout
    assert SLOW & set(loaded.split()) == set()


def test_checking_a_file_imports_no_client_and_reading_the_ledger_no_logger():
    stages = ("tocsin.operations.checking, tocsin.operations.cases", "tocsin.operations.ledger")
    program = "; ".join(f"import sys, {modules}; print(*sys.modules)" for modules in stages)
    loaded = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True, text=True, check=True).stdout
    checking, reading = (set(line.split()) for line in loaded.splitlines())
    assert {"asyncpg", "nats", "structlog", "fastapi"} & checking == set()
    assert {"nats", "structlog", "fastapi", "httpx"} & reading == set()
