import subprocess
import sys
from pathlib import Path

SIGNAL_DURING_A_CALLBACK_FROM_LLVM = """
import signal, time
import llvmlite.binding as llvm
from extboost.cli.signals import Terminated, unwind_on_signals

unwind_on_signals()
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
machine = llvm.Target.from_default_triple().create_target_machine()
engine = llvm.create_mcjit_compiler(llvm.parse_assembly("define void @nothing() { ret void }"), machine)
engine.set_object_cache(lambda module, code: signal.raise_signal(signal.SIGTERM))
try:
    engine.finalize_object()
    for _ in range(1000):
        time.sleep(0.01)
except Terminated:
    print("unwound")
"""


def test_a_signal_is_not_lost_while_compiling():
    command = [sys.executable, "-c", SIGNAL_DURING_A_CALLBACK_FROM_LLVM]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (finished.stdout, finished.stderr) == ("unwound\n", "")
