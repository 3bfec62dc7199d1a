import subprocess
import sys

# The race cannot be timed from outside, so this reports what uvloop does, with a real transport and error.
PROGRAM = """
import asyncio, socket
from trimtab_core.tasks import run_until_signalled

async def main():
    loop, (near, _far) = asyncio.get_running_loop(), socket.socketpair()
    transport, _ = await loop.connect_accepted_socket(asyncio.Protocol, near)
    transport.abort()
    await asyncio.sleep(0)
    try:
        transport.write(b"late")
    except RuntimeError as closed:
        context = {"message": "Fatal error on SSL protocol", "transport": transport}
        for error in closed, RuntimeError("a defect"):
            loop.call_exception_handler(context | {"exception": error})

run_until_signalled(main())
"""


def test_a_write_to_a_closed_tls_connection_is_not_logged_and_a_defect_is():
    log = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True).stderr
    assert ("a defect" in log, "the handler is closed" in log) == (True, False)
