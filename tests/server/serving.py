import base64
import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(*arguments):
    """A real server on a free loopback port: its address and its process."""
    command = [sys.executable, "-m", "radvqa", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(found[0] for line in process.stderr if (found := re.search(r"http://[\d.:]+", line))), process
        finally:
            process.terminate()


def json_body(image, question, **parameters):
    key = "question" if isinstance(question, str) else "questions"
    return {"inputs": {"image": base64.b64encode(image).decode(), key: question}, "parameters": parameters}
