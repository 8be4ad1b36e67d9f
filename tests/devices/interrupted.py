"""`interrupted.py crash|signal STEP MODULE ARGUMENTS...` stops a train command at that step."""

import runpy
import signal
import sys

from common.training.metrics import MetricLogger

how, last, module = sys.argv.pop(1), int(sys.argv.pop(1)), sys.argv.pop(1)
record_step = MetricLogger.record_step


def record_or_stop(self, step, *rest):
    record_step(self, step, *rest)
    if step == last and how == "signal":
        signal.raise_signal(signal.SIGINT)
    elif step == last:
        self.flush()
        raise KeyboardInterrupt


MetricLogger.record_step = record_or_stop
runpy.run_module(module, run_name="__main__")
