"""Answers requests through TensorFlow's C loader, with no Python TensorFlow and no cyclekeras.

Usage: c_loader.py LIBRARY. Each line of its input is a request in JSON, with `folder`, `feeds`
(tensor name: [dtype, value]) and `fetches` (output name: tensor name), and gets a line in answer.
"""

import ctypes as c
import functools
import json
import sys

import numpy as np

DTYPES = {1: "float32", 3: "int32", 7: "string", 9: "int64"}
STRING_BYTES = 24
library = c.CDLL(sys.argv[1])


class Output(c.Structure):
    _fields_ = (("operation", c.c_void_p), ("index", c.c_int))


class Pointer(c.c_void_p):
    """Unlike its base, it is not turned into an int, which would be passed on as 32 bits."""


def call(name, *arguments, result=Pointer):
    function = getattr(library, f"TF_{name}")
    function.restype = result
    return function(*arguments)


def checked(name, *arguments):
    status = call("NewStatus")
    result = call(name, *arguments, status)
    if call("GetCode", status, result=c.c_int):
        raise RuntimeError(call("Message", status, result=c.c_char_p).decode())
    return result


def array(kind, items):
    return (kind * len(items))(*items)


def to_tensor(dtype, value):
    values = np.array(value, object if dtype == "string" else dtype)
    size = STRING_BYTES * values.size if dtype == "string" else values.nbytes
    code = next(code for code, name in DTYPES.items() if name == dtype)
    shape = array(c.c_int64, values.shape)
    tensor = call("AllocateTensor", code, shape, values.ndim, c.c_size_t(size))
    data = call("TensorData", tensor).value
    if dtype != "string":
        c.memmove(data, values.tobytes(), size)
        return tensor
    for index, text in enumerate(values.flat):
        place = Pointer(data + STRING_BYTES * index)
        call("StringInit", place)
        call("StringCopy", place, text.encode(), c.c_size_t(len(text.encode())))
    return tensor


def from_tensor(tensor):
    rank, dtype = (call(name, tensor, result=c.c_int) for name in ("NumDims", "TensorType"))
    shape = [call("Dim", tensor, axis, result=c.c_int64) for axis in range(rank)]
    data, size = call("TensorData", tensor), call("TensorByteSize", tensor, result=c.c_size_t)
    if DTYPES[dtype] != "string":
        return np.frombuffer(c.string_at(data, size), DTYPES[dtype]).reshape(shape).tolist()
    places = [Pointer(data.value + STRING_BYTES * index) for index in range(np.prod(shape))]
    texts = [
        c.string_at(call("StringGetDataPointer", p), call("StringGetSize", p, result=c.c_size_t))
        for p in places
    ]
    return np.array([text.decode() for text in texts], object).reshape(shape).tolist()


def answer(folder, feeds, fetches):
    session, graph = load(folder)

    def outputs(names):
        parts = [name.split(":") for name in names]
        found = [(call("GraphOperationByName", graph, op.encode()), int(n)) for op, n in parts]
        return array(Output, found)

    values = array(Pointer, [to_tensor(*feed) for feed in feeds.values()])
    results = (Pointer * len(fetches))()
    given = outputs(feeds), values, len(feeds)
    wanted = outputs(fetches.values()), results, len(fetches)
    try:
        checked("SessionRun", session, None, *given, *wanted, None, 0, None)
    except RuntimeError as error:
        return str(error)
    return dict(zip(fetches, map(from_tensor, results), strict=True))


@functools.cache
def load(folder):
    graph, options, tags = call("NewGraph"), call("NewSessionOptions"), [b"serve"]
    place = folder.encode(), array(c.c_char_p, tags), len(tags)
    session = checked("LoadSessionFromSavedModel", options, None, *place, graph, None)
    return session, graph


for line in sys.stdin:
    result = answer(**json.loads(line))
    assert not {"cyclekeras", "keras", "tensorflow"} & sys.modules.keys()
    print(json.dumps(result), flush=True)
