"""`medlabel serve`."""

import gc
import os
from argparse import Namespace
from functools import cache, partial
from importlib.util import find_spec

from ..dataset_scripts.errors import InputError
from ..labeller import DEFAULT_STARTERS, Labeller, get_task
from .arguments import API_KEY_VARIABLE
from .models import load_pipeline

_WARM_UP_TEXTS = ["Admitted with pneumonia. No history of diabetes.", "患者因肺炎入院，否认糖尿病史。"]


def serve_models(options: Namespace) -> int:
    """Load the models, and answer requests until SIGTERM or SIGINT."""
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
        raise InputError("The service needs its extra: pip install 'medlabel[serve]'.")
    from ..serving.admission import AdmissionControl
    from ..serving.app import create_app
    from ..serving.server import create_server, is_loopback, open_listener, run_server

    api_key = os.environ.get(API_KEY_VARIABLE, "").strip() or None
    if api_key is None and not is_loopback(options.host):
        raise InputError(f"--host {options.host} is not a loopback address: set an API key in {API_KEY_VARIABLE}.")
    if options.ssl_keyfile and not options.ssl_certfile:
        raise InputError("--ssl_keyfile needs --ssl_certfile.")
    with open_listener(options.host, options.port) as listener:
        admission = AdmissionControl(api_key, options.max_body_size, options.max_pending_requests)
        app = create_app(_load_labellers(options), admission, options.host)
        server = create_server(app, options.ssl_certfile, options.ssl_keyfile)
        gc.freeze()  # a full collection would stall every request while it visits the models and libraries
        run_server(server, listener)
    return 0


def _load_labellers(options: Namespace) -> list[Labeller]:
    load_once = cache(partial(load_pipeline, options=options))
    if options.models:
        labellers = [Labeller(get_task(load_once(name)), name, load_once) for name in options.models]
        if len({labeller.task for labeller in labellers}) < len(labellers):
            raise InputError("--model can name one coder and one tagger: start another service for a second one.")
    else:
        labellers = [Labeller(task, None, load_once) for task in DEFAULT_STARTERS]
    for labeller in labellers:
        for name in labeller.model_names:
            labeller.get_pipeline(name)
        labeller.label_texts(_WARM_UP_TEXTS, {})  # compiles kernels and builds indices before the first request
    return labellers
