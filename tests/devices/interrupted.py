"""`interrupted.py STEP MODULE ARGUMENTS...` runs a train command, and stops it at that step."""

import runpy
import sys

from common.training.journal import Journal

last, module = int(sys.argv.pop(1)), sys.argv.pop(1)
record_step = Journal.record_step


def record_or_stop(self, step, *rest):
    record_step(self, step, *rest)
    if step == last:
        self.flush()
        raise KeyboardInterrupt


Journal.record_step = record_or_stop
runpy.run_module(module, run_name="__main__")
