"""Small ONNX models whose right answers are known."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    def __init__(self):
        self.nodes, self.weights, self.inputs = [], [], []

    def input(self, shape, dtype=np.float32):
        self.inputs.append(_value(f"input{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def op(self, kind, *inputs, **attributes):
        """Inputs are tensor names, or values that become weights; floats are float32."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                array = np.asarray(value)
                array = array.astype(np.float32) if array.dtype == float else array
                self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
                value = self.weights[-1].name
            names.append(value)
        self.nodes.append(helper.make_node(kind, names, [f"tensor{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def save(self, path, outputs, **metadata):
        graph = helper.make_graph(self.nodes, "test", self.inputs, [], self.weights)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        inferred = {value.name: value for value in onnx.shape_inference.infer_shapes(model).graph.value_info}
        model.graph.output.extend(inferred[name] for name in outputs)
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        onnx.save(model, path, format="protobuf")
        return path


def _value(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def perceptron(path, batch="rows", gain=1.0, **metadata):
    """Sixteen numbers a row to two outputs, of four and two."""
    rng, graph = np.random.default_rng(0), Graph()
    hidden = graph.op("Gemm", graph.input([batch, 16]), rng.normal(0, 0.25, (16, 32)), rng.normal(0, 0.1, 32))
    hidden = graph.op("Relu", hidden)
    outputs = [graph.op("MatMul", hidden, rng.normal(0, 0.2 * gain, (32, width))) for width in (4, 2)]
    return graph.save(path, outputs, **metadata)


def constant_detector(path, *outputs, shape=(1, 3, 640, 640), **metadata):
    graph = Graph()
    graph.input(shape)
    return graph.save(path, [graph.op("Identity", output) for output in outputs], **metadata)


def red_finder(path, side=320, yolox=False, shape=None, dtype=np.float32, channels_last=False, **metadata):
    """Boxes whatever is pure red, but only if it is fed its own colour order and scale.

    With one input channel it boxes whatever is white. The box is in row 0, of class 1 out of 2.
    """
    graph = Graph()
    shape = shape or (1, 3, side, side)
    picture = graph.op("Cast", graph.input(shape, dtype), to=onnx.TensorProto.FLOAT)
    if channels_last:
        picture = graph.op("Transpose", picture, perm=[0, 3, 1, 2])
    white = 255.0 if yolox or dtype == np.uint8 else 1.0
    colour = [1.0] if shape[1] == 1 else [0.0, 0, 1] if yolox else [1.0, 0, 0]
    error = graph.op("Abs", graph.op("Sub", graph.op("Div", picture, white), np.reshape(colour, (-1, 1, 1))))
    mask = graph.op("Less", graph.op("ReduceMax", error, axes=[1], keepdims=0), 0.3)
    mask = graph.op("Cast", mask, to=onnx.TensorProto.FLOAT)
    shadows = [graph.op("ReduceMax", mask, axes=[axis], keepdims=0) for axis in (1, 2)]
    sizes = [graph.op("Max", graph.op("ReduceSum", shadow, [1]), 1e-3) for shadow in shadows]
    moments = [graph.op("MatMul", shadow, np.arange(side)[:, None] + 0.5) for shadow in shadows]
    centres = [graph.op("Div", moment, size) for moment, size in zip(moments, sizes, strict=True)]
    found = graph.op("ReduceMax", shadows[0], axes=[1])
    scores = [graph.op("Mul", found, score) for score in (0.0, 0.9)]
    if yolox:
        centres = [graph.op("Div", centre, 8.0) for centre in centres]
        sizes = [graph.op("Log", graph.op("Div", size, 8.0)) for size in sizes]
        scores.insert(0, found)
    row = graph.op("Unsqueeze", graph.op("Concat", *centres, *sizes, *scores, axis=1), [1])
    table = graph.op("Mul", row, np.eye(sum((side // stride) ** 2 for stride in (8, 16, 32)), 1))
    if not yolox:
        table = graph.op("Transpose", table, perm=[0, 2, 1])
    if dtype == np.float16:
        table = graph.op("Cast", table, to=onnx.TensorProto.FLOAT16)
    return graph.save(path, [table], **metadata)


def convolutional_detector(path, side=64):
    """A YOLOv8-shaped network with random weights, whose boxes and scores depend smoothly on the picture."""
    rng, graph = np.random.default_rng(0), Graph()
    features = graph.op(
        "Conv", graph.input(["batch", 3, "height", "width"]), rng.normal(0, 0.3, (8, 3, 3, 3)), pads=[1] * 4
    )
    features = graph.op("Mul", features, graph.op("Sigmoid", features))
    levels, centres = [], []
    for stride in (8, 16, 32):
        pooled = graph.op("MaxPool", features, kernel_shape=[stride] * 2, strides=[stride] * 2)
        head = graph.op("Conv", pooled, rng.normal(0, 0.4, (6, 8, 1, 1)), np.zeros(6))
        levels.append(graph.op("Reshape", head, [0, 6, -1]))
        centres.append(np.indices([side // stride] * 2).reshape(2, -1)[::-1] * float(stride))
    centres = np.hstack(centres)
    table = graph.op("Sigmoid", graph.op("Concat", *levels, axis=2))
    table = graph.op("Mul", table, np.array([8.0, 8, 24, 24, 1, 1])[:, None])
    table = graph.op("Add", table, np.vstack([centres, np.zeros((4, centres.shape[1]))]))
    return graph.save(path, [table], imgsz=[side, side], names={0: "crop", 1: "weed"})


def model_zoo_yolov3(path):
    """Picks from three fixed y-first boxes with a real NMS layer; brighter pictures score higher."""
    graph = Graph()
    brightness = graph.op("ReduceMax", graph.input(["batch", 3, "height", "width"]), keepdims=0)
    # As the real one, it gives boxes in the picture whose height and width it is told.
    size = graph.op("Tile", graph.input(["batch", 2]), [1, 2])
    boxes = graph.op("Mul", np.array([[[100, 50, 200, 250], [101, 50, 201, 250], [0, 0, 9, 9]]]) / 416, size)
    scores = graph.op("Mul", np.array([[[0, 0, 0.1], [0.9, 0.8, 0]]]), brightness)
    return graph.save(path, [boxes, scores, graph.op("NonMaxSuppression", boxes, scores, [20], [0.5], [0.3])])


def dynamically_quantised(path):
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(perceptron(path.with_name("float.onnx")), path)
    return path
