"""Runs a command at a terminal: `terminal.py ANSWERS COMMAND...`.

Each letter of ANSWERS is typed at one `[y/N]` question. It prints all that the terminal showed.
"""

import os
import pty
import subprocess
import sys

answers, argv = sys.argv[1], sys.argv[2:]
ours, theirs = pty.openpty()
child = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs)
os.close(theirs)
shown, answered = b"", 0
try:
    while chunk := os.read(ours, 4096):
        shown += chunk
        if shown.count(b"[y/N]") > answered:
            os.write(ours, answers[answered : answered + 1].encode() + b"\n")
            answered += 1
except OSError:
    pass  # Linux reports a closed terminal as an error.
sys.stdout.buffer.write(shown.replace(b"\r\n", b"\n"))
sys.exit(child.wait())
