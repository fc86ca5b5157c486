"""The op allowlist, which keeps an untrusted SavedModel from running arbitrary code.

Stock TF Serving has every op listed here. None writes a file, opens a connection,
calls Python or needs XLA or a GPU. Stored models rely on the list, so it only grows.
"""

from collections.abc import Iterable, Iterator

from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

_OP_NAMES = """
Add AddN AddV2 AssignVariableOp BatchMatMulV2 BiasAdd BroadcastTo Cast ConcatV2 Const
Cos Cumsum DenseBincount EnsureShape Equal Exp ExpandDims Fill FloorDiv FloorMod
GatherNd GatherV2 Greater GreaterEqual HashTableV2 Identity If IsFinite Less LessEqual
Log LogSoftmax LogicalAnd LogicalOr LookupTableFindV2 LookupTableImportV2 MatMul Max
Maximum Mean Minimum Mul Neg NoOp NormalizeUTF8 NotEqual OnesLike Pack Pad PadV2
PartitionedCall Placeholder Pow Prod RaggedGather RaggedTensorToTensor Range
ReadVariableOp RealDiv Relu Reshape ResourceGather RestoreV2 ReverseSequence ReverseV2
Rsqrt ScatterNd SelectV2 SentencepieceDetokenizeOp SentencepieceOp
SentencepieceTokenizeOp Shape Sigmoid Sin Size Softmax
SparseSoftmaxCrossEntropyWithLogits Split SplitV Sqrt Squeeze StatefulPartitionedCall
StatelessIf StatelessWhile StaticRegexFullMatch StaticRegexReplace StopGradient
StridedSlice StringLength StringLower StringSplitV2 StringStrip StringUpper Sub Sum Tanh
TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
TensorListStack TensorScatterUpdate Tile TopKV2 Transpose UnicodeTranscode Unique Unpack
UnsortedSegmentJoin UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentSum VarHandleOp
Where While
"""
ALLOWED_OPS = frozenset(_OP_NAMES.split())


def prune_graph(graph: GraphDef, tensor_names: Iterable[str]) -> GraphDef:
    """Returns only the nodes and functions that `tensor_names` depend on."""
    pruned = GraphDef(versions=graph.versions)
    unvisited_nodes = {node.name: node for node in graph.node}
    pending_names = list(tensor_names)
    while pending_names:
        # An input is "node", "node:output_index" or, for a control edge, "^node".
        node_name = pending_names.pop().lstrip("^").partition(":")[0]
        if node := unvisited_nodes.pop(node_name, None):
            pruned.node.append(node)
            pending_names += node.input
    unvisited_functions = {f.signature.name: f for f in graph.library.function}
    pending_names = list(_list_called_functions(pruned.node))
    while pending_names:
        if function := unvisited_functions.pop(pending_names.pop(), None):
            pruned.library.function.append(function)
            pending_names += _list_called_functions(function.node_def)
    return pruned


def find_violations(graph: GraphDef) -> set[str]:
    """Returns the ops not in `ALLOWED_OPS`, GPU placements, and "XLA" if required."""
    functions = graph.library.function
    nodes = [*graph.node, *(node for f in functions for node in f.node_def)]
    violations = {node.op for node in nodes} - ALLOWED_OPS
    violations |= {node.device for node in nodes if "GPU" in node.device}
    if any("_XlaMustCompile" in proto.attr for proto in (*nodes, *functions)):
        violations.add("XLA")
    return violations


def _list_called_functions(nodes: Iterable[NodeDef]) -> Iterator[str]:
    for node in nodes:
        for attribute in node.attr.values():
            for function in (attribute.func, *attribute.list.func):
                yield function.name
