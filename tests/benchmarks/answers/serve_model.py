"""Serve a GGUF model on loopback with llama.cpp, with thinking off unless a request enables it."""

import argparse
import os
import threading

from xllamacpp import CommonParams, Server

SLOT_COUNT = 8
CONTEXT_LENGTH_PER_SLOT = 3072

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model_path")
parser.add_argument("--port", type=int, default=8000)
options = parser.parse_args()

parameters = CommonParams()
parameters.model.path = options.model_path
parameters.hostnames, parameters.port = ["127.0.0.1"], options.port
parameters.n_parallel, parameters.n_ctx = SLOT_COUNT, SLOT_COUNT * CONTEXT_LENGTH_PER_SLOT
parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = os.cpu_count()
parameters.use_jinja = True
parameters.default_template_kwargs = {"enable_thinking": "false"}
server = Server(parameters)
threading.Event().wait()
