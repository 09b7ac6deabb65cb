"""A stand-in for TensorRT that computes with ONNX Runtime and enforces the rules of the real one.

It has only the names that the product may call. test_bindings.py checks each against NVIDIA's bindings.
STAND_IN_TENSORRT names the version to imitate.
"""

import enum
import os
import pickle
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from pycuda import driver as _cuda

__version__ = os.environ.get("STAND_IN_TENSORRT", "10.3.0")
_MAJOR = int(__version__.partition(".")[0])
_MAGIC = b"ftrt\0\0\0\0"
_require = _cuda._require
# `distort` spoils a plan's outputs as a miscompilation would.
_state = SimpleNamespace(builds=0, distort=lambda output: output, failing_runs=0, build_fails=False)

BuilderFlag = enum.IntEnum("BuilderFlag", ["TF32", *(["FP16", "INT8"] if _MAJOR < 11 else [])])
NetworkDefinitionCreationFlag = enum.IntEnum(
    "NetworkDefinitionCreationFlag",
    [("EXPLICIT_BATCH", 0)] * (_MAJOR < 11) + [("STRONGLY_TYPED", 1)] * (_MAJOR >= 10),
)
TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])


class ILogger:
    Severity = enum.Enum("Severity", ["INTERNAL_ERROR", "ERROR", "WARNING"])


class IOutputAllocator:
    pass


def nptype(trt_type):
    return onnx.helper.tensor_dtype_to_np_dtype(trt_type).type


def init_libnvinfer_plugins(logger, namespace):
    return True


def _shape_of(value):
    return tuple(dim.dim_value or -1 for dim in value.type.tensor_type.shape.dim)


class ITensor:
    name = shape = None


class INetworkDefinition:
    num_inputs = 0

    def get_input(self, index):
        tensor, value = ITensor(), self._model.graph.input[index]
        tensor.name, tensor.shape = value.name, _shape_of(value)
        return tensor


class ParserError:
    def desc(self):
        return "Plugin not found, are the plugin name,\nversion, and namespace correct?"


class OnnxParser:
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._model = onnx.load_from_string(model)
        graph = self._network._model.graph
        self._network.num_inputs = len(graph.input)
        self.num_errors = sum(node.op_type == "DynamicQuantizeLinear" for node in graph.node)
        return not self.num_errors

    def get_error(self, index):
        return ParserError()


class IOptimizationProfile:
    def __init__(self):
        self._ranges = {}

    def set_shape(self, input, min, opt, max):
        _require(all(0 < a <= b <= c for a, b, c in zip(min, opt, max, strict=True)), "a bad profile")
        self._ranges[input] = (min, opt, max)


class IBuilderConfig:
    def __init__(self):
        self._flags, self._ranges = {BuilderFlag.TF32}, {}

    def set_flag(self, flag):
        self._flags.add(flag)

    def clear_flag(self, flag):
        self._flags.discard(flag)

    def add_optimization_profile(self, profile):
        self._ranges = profile._ranges


class Builder:
    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        _require(flags == (1 if _MAJOR < 10 else 2), "a network without explicit batch or strong types")
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def create_optimization_profile(self):
        return IOptimizationProfile()

    def build_serialized_network(self, network, config):
        graph, flags = network._model.graph, {flag.name for flag in config._flags}
        wanted = {"INT8" for node in graph.node if node.op_type == "QuantizeLinear"}
        wanted |= {"FP16" for weight in graph.initializer if weight.data_type == onnx.TensorProto.FLOAT16}
        _require(flags == (wanted if _MAJOR < 10 else set()), f"the wrong builder flags: {flags}")
        open_inputs = {value.name for value in graph.input if -1 in _shape_of(value)}
        _require(open_inputs == set(config._ranges), "an open input without a profile")
        if _state.build_fails:
            self._logger.log(ILogger.Severity.ERROR, "Could not find any implementation for node")
            return None
        _state.builds += 1
        return memoryview(
            _MAGIC + pickle.dumps((__version__, _cuda._gpu.name, network._model, config._ranges))
        )


class Runtime(_cuda._Owned):
    def __init__(self, logger):
        super().__init__()
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        self._use()
        if serialized_engine.startswith(_MAGIC):
            # As the real one may, this crashes on a plan that is cut short.
            version, gpu, model, ranges = pickle.loads(serialized_engine[len(_MAGIC) :])
            if (version, gpu) == (__version__, _cuda._gpu.name):
                return ICudaEngine(self._logger, model, ranges)
        self._logger.log(ILogger.Severity.ERROR, "Serialization assertion failed")
        return None


class ICudaEngine(_cuda._Owned):
    num_io_tensors = 0

    def __init__(self, logger, model, ranges):
        super().__init__()
        self._inputs = [value.name for value in model.graph.input]
        # The real one promises no order either.
        self._values = {value.name: value for value in (*model.graph.input, *model.graph.output[::-1])}
        self.num_io_tensors = len(self._values)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._plan = SimpleNamespace(
            logger=logger,
            ranges=ranges,
            session=onnxruntime.InferenceSession(model.SerializeToString(), options),
            dtypes={name: nptype(self.get_tensor_dtype(name)) for name in self._values},
            inputs={name: self.get_tensor_shape(name) for name in self._inputs},
            outputs=[value.name for value in model.graph.output],
            late={node.output[0] for node in model.graph.node if node.op_type == "NonMaxSuppression"},
        )

    def get_tensor_name(self, index):
        return list(self._values)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return self._values[name].type.tensor_type.elem_type

    def get_tensor_shape(self, name):
        return _shape_of(self._values[name])

    def get_tensor_profile_shape(self, name, profile_index):
        return self._plan.ranges[name]

    def create_execution_context(self):
        self._use()
        return IExecutionContext(self._plan, id(self))


class IExecutionContext(_cuda._Owned):
    def __init__(self, plan, engine_id):
        super().__init__()
        self._plan, self._engine_id = plan, engine_id
        self._shapes, self._addresses, self._allocators = dict(plan.inputs), {}, {}

    def _release(self):
        _require(self._engine_id in self._context._alive, "an engine was destroyed before its context")
        super()._release()

    def _change(self):
        self._use()
        computing = any(step.__name__ == "compute" for step in _cuda._queued(self._context))
        _require(not computing, "an execution context was touched while it was running")

    def set_input_shape(self, name, shape):
        self._change()
        least, _, most = self._plan.ranges.get(name, (self._plan.inputs[name],) * 3)
        fits = all(low <= size <= high for low, size, high in zip(least, shape, most, strict=True))
        if fits:
            self._shapes[name] = tuple(shape)
        return fits

    def set_tensor_address(self, name, memory):
        self._change()
        self._addresses[name] = memory
        return memory in _cuda._gpu.memory

    def set_output_allocator(self, name, output_allocator):
        self._allocators[name] = output_allocator
        return True

    def get_max_output_size(self, name):
        return 1 << 16

    def get_tensor_shape(self, name):
        self._use()
        if name in self._shapes or name in self._plan.late:
            return self._shapes.get(name, (-1, 3))
        feed = {key: np.zeros(shape, self._plan.dtypes[key]) for key, shape in self._shapes.items()}
        return self._plan.session.run([name], feed)[0].shape

    def execute_async_v3(self, stream_handle):
        self._change()
        _require(stream_handle in _cuda._gpu.streams, "work on the default stream")
        _require(set(self._addresses) == set(self._plan.dtypes), "a tensor without an address")
        if _state.failing_runs:
            _state.failing_runs -= 1
            self._plan.logger.log(ILogger.Severity.ERROR, "Cuda Runtime (out of resources)")
            return False
        plan, shapes, addresses, allocators = self._plan, self._shapes, self._addresses, self._allocators

        def tensor(name, shape):
            return np.ndarray(shape, plan.dtypes[name], _cuda._gpu.memory[addresses[name]])

        def compute():
            outputs = plan.session.run(None, {name: tensor(name, shape) for name, shape in shapes.items()})
            for name, output in zip(plan.outputs, outputs, strict=True):
                if name in plan.late:
                    arguments = (name, addresses[name], output.nbytes, 256)
                    allocator = allocators[name]
                    addresses[name] = (
                        allocator.reallocate_output(*arguments)
                        if _MAJOR < 10
                        else allocator.reallocate_output_async(*arguments, stream_handle)
                    )
                    allocator.notify_shape(name, output.shape)
                tensor(name, output.shape)[...] = _state.distort(output)

        _, work = _cuda._gpu.streams[stream_handle]
        work.append(compute)
        if plan.late:  # The real one, too, must wait to learn such a shape.
            _cuda._work_until(work, None)
        return True
