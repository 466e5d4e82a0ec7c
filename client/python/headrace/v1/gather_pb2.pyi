from headrace.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GatherTransformRequest(_message.Message):
    __slots__ = ["arguments", "delivery", "expression", "fill", "mode"]
    class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Argument(_message.Message):
        __slots__ = ["name", "number", "tensor"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        TENSOR_FIELD_NUMBER: _ClassVar[int]
        name: str
        number: _tensor_pb2.Number
        tensor: _tensor_pb2.Tensor
        def __init__(self, name: _Optional[str] = ..., tensor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., number: _Optional[_Union[_tensor_pb2.Number, _Mapping]] = ...) -> None: ...
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    FILL_FIELD_NUMBER: _ClassVar[int]
    MODE_CLIP: GatherTransformRequest.Mode
    MODE_FIELD_NUMBER: _ClassVar[int]
    MODE_FILL: GatherTransformRequest.Mode
    MODE_RAISE: GatherTransformRequest.Mode
    MODE_UNSPECIFIED: GatherTransformRequest.Mode
    MODE_WRAP: GatherTransformRequest.Mode
    arguments: _containers.RepeatedCompositeFieldContainer[GatherTransformRequest.Argument]
    delivery: _tensor_pb2.Delivery
    expression: str
    fill: _tensor_pb2.Number
    mode: GatherTransformRequest.Mode
    def __init__(self, expression: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[GatherTransformRequest.Argument, _Mapping]]] = ..., mode: _Optional[_Union[GatherTransformRequest.Mode, str]] = ..., fill: _Optional[_Union[_tensor_pb2.Number, _Mapping]] = ..., delivery: _Optional[_Union[_tensor_pb2.Delivery, _Mapping]] = ...) -> None: ...
