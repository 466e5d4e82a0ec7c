from headrace.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Col2imRequest(_message.Message):
    __slots__ = ["delivery", "patches", "size", "window"]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    PATCHES_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    delivery: _tensor_pb2.Delivery
    patches: _tensor_pb2.Tensor
    size: _containers.RepeatedScalarFieldContainer[int]
    window: Window
    def __init__(self, patches: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., size: _Optional[_Iterable[int]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., delivery: _Optional[_Union[_tensor_pb2.Delivery, _Mapping]] = ...) -> None: ...

class Im2colRequest(_message.Message):
    __slots__ = ["delivery", "pad_value", "window", "x"]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    PAD_VALUE_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    delivery: _tensor_pb2.Delivery
    pad_value: _tensor_pb2.Number
    window: Window
    x: _tensor_pb2.Tensor
    def __init__(self, x: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., window: _Optional[_Union[Window, _Mapping]] = ..., pad_value: _Optional[_Union[_tensor_pb2.Number, _Mapping]] = ..., delivery: _Optional[_Union[_tensor_pb2.Delivery, _Mapping]] = ...) -> None: ...

class Window(_message.Message):
    __slots__ = ["channels_last", "dilation", "kernel", "layout", "pad_mode", "padding", "same_padding", "stride"]
    class Layout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class PadMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    class Padding(_message.Message):
        __slots__ = ["high", "low"]
        HIGH_FIELD_NUMBER: _ClassVar[int]
        LOW_FIELD_NUMBER: _ClassVar[int]
        high: int
        low: int
        def __init__(self, low: _Optional[int] = ..., high: _Optional[int] = ...) -> None: ...
    CHANNELS_LAST_FIELD_NUMBER: _ClassVar[int]
    DILATION_FIELD_NUMBER: _ClassVar[int]
    KERNEL_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_COLUMNS: Window.Layout
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_ROWS: Window.Layout
    LAYOUT_ROWS_CHANNELS_LAST: Window.Layout
    LAYOUT_UNSPECIFIED: Window.Layout
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PAD_MODE_CONSTANT: Window.PadMode
    PAD_MODE_EDGE: Window.PadMode
    PAD_MODE_FIELD_NUMBER: _ClassVar[int]
    PAD_MODE_REFLECT: Window.PadMode
    PAD_MODE_SYMMETRIC: Window.PadMode
    PAD_MODE_UNSPECIFIED: Window.PadMode
    PAD_MODE_WRAP: Window.PadMode
    SAME_PADDING_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    channels_last: bool
    dilation: _containers.RepeatedScalarFieldContainer[int]
    kernel: _containers.RepeatedScalarFieldContainer[int]
    layout: Window.Layout
    pad_mode: Window.PadMode
    padding: _containers.RepeatedCompositeFieldContainer[Window.Padding]
    same_padding: bool
    stride: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, kernel: _Optional[_Iterable[int]] = ..., stride: _Optional[_Iterable[int]] = ..., dilation: _Optional[_Iterable[int]] = ..., padding: _Optional[_Iterable[_Union[Window.Padding, _Mapping]]] = ..., same_padding: bool = ..., pad_mode: _Optional[_Union[Window.PadMode, str]] = ..., layout: _Optional[_Union[Window.Layout, str]] = ..., channels_last: bool = ...) -> None: ...
