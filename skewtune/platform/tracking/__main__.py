from skewtune.plugins import load_object
from skewtune.startup import reduce_garbage_collection

reduce_garbage_collection()
load_object("skewtune.platform.tracking.service:main")()
