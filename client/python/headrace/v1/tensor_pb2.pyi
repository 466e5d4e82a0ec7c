from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DTYPE_BFLOAT16: DType
DTYPE_BOOL: DType
DTYPE_FLOAT16: DType
DTYPE_FLOAT32: DType
DTYPE_FLOAT64: DType
DTYPE_INT16: DType
DTYPE_INT32: DType
DTYPE_INT64: DType
DTYPE_INT8: DType
DTYPE_UINT16: DType
DTYPE_UINT32: DType
DTYPE_UINT64: DType
DTYPE_UINT8: DType
DTYPE_UNSPECIFIED: DType

class Delivery(_message.Message):
    __slots__ = ["keep", "key", "store_above_bytes"]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    STORE_ABOVE_BYTES_FIELD_NUMBER: _ClassVar[int]
    keep: bool
    key: bytes
    store_above_bytes: int
    def __init__(self, keep: bool = ..., store_above_bytes: _Optional[int] = ..., key: _Optional[bytes] = ...) -> None: ...

class Number(_message.Message):
    __slots__ = ["boolean", "integer", "real", "unsigned_integer"]
    BOOLEAN_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    UNSIGNED_INTEGER_FIELD_NUMBER: _ClassVar[int]
    boolean: bool
    integer: int
    real: float
    unsigned_integer: int
    def __init__(self, real: _Optional[float] = ..., integer: _Optional[int] = ..., unsigned_integer: _Optional[int] = ..., boolean: bool = ...) -> None: ...

class Reshape(_message.Message):
    __slots__ = ["shape"]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shape: _Optional[_Iterable[int]] = ...) -> None: ...

class StepOutput(_message.Message):
    __slots__ = ["output", "step"]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    output: int
    step: int
    def __init__(self, step: _Optional[int] = ..., output: _Optional[int] = ...) -> None: ...

class Tensor(_message.Message):
    __slots__ = ["data", "dtype", "id", "reshape", "result", "shape"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    RESHAPE_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    dtype: DType
    id: str
    reshape: Reshape
    result: StepOutput
    shape: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, dtype: _Optional[_Union[DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., id: _Optional[str] = ..., result: _Optional[_Union[StepOutput, _Mapping]] = ..., reshape: _Optional[_Union[Reshape, _Mapping]] = ...) -> None: ...

class DType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
