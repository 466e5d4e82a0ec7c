from headrace.v1 import gather_pb2 as _gather_pb2
from headrace.v1 import im2col_pb2 as _im2col_pb2
from headrace.v1 import solve_pb2 as _solve_pb2
from headrace.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Chunk(_message.Message):
    __slots__ = ["data", "header"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    header: _tensor_pb2.Tensor
    def __init__(self, header: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ["id", "part"]
    ID_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    id: str
    part: Range
    def __init__(self, id: _Optional[str] = ..., part: _Optional[_Union[Range, _Mapping]] = ...) -> None: ...

class GetServerInfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Ids(_message.Message):
    __slots__ = ["ids"]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class Range(_message.Message):
    __slots__ = ["offset_bytes", "size_bytes"]
    OFFSET_BYTES_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    offset_bytes: int
    size_bytes: int
    def __init__(self, offset_bytes: _Optional[int] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ["batch_size", "device", "outputs", "solve", "timing"]
    BATCH_SIZE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    batch_size: int
    device: str
    outputs: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    solve: _solve_pb2.SolveReport
    timing: Timing
    def __init__(self, outputs: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ..., timing: _Optional[_Union[Timing, _Mapping]] = ..., device: _Optional[str] = ..., batch_size: _Optional[int] = ..., solve: _Optional[_Union[_solve_pb2.SolveReport, _Mapping]] = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ["steps"]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    def __init__(self, steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ["results"]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ...) -> None: ...

class ServerInfo(_message.Message):
    __slots__ = ["devices", "lease_seconds", "limits", "version"]
    class Device(_message.Message):
        __slots__ = ["memory_limit_bytes", "memory_used_bytes", "model", "name"]
        MEMORY_LIMIT_BYTES_FIELD_NUMBER: _ClassVar[int]
        MEMORY_USED_BYTES_FIELD_NUMBER: _ClassVar[int]
        MODEL_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        memory_limit_bytes: int
        memory_used_bytes: int
        model: str
        name: str
        def __init__(self, name: _Optional[str] = ..., model: _Optional[str] = ..., memory_limit_bytes: _Optional[int] = ..., memory_used_bytes: _Optional[int] = ...) -> None: ...
    class LimitsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[ServerInfo.Device]
    lease_seconds: float
    limits: _containers.ScalarMap[str, int]
    version: str
    def __init__(self, version: _Optional[str] = ..., devices: _Optional[_Iterable[_Union[ServerInfo.Device, _Mapping]]] = ..., limits: _Optional[_Mapping[str, int]] = ..., lease_seconds: _Optional[float] = ...) -> None: ...

class SolveUpdate(_message.Message):
    __slots__ = ["progress", "result"]
    class Progress(_message.Message):
        __slots__ = ["iterations", "residual"]
        ITERATIONS_FIELD_NUMBER: _ClassVar[int]
        RESIDUAL_FIELD_NUMBER: _ClassVar[int]
        iterations: int
        residual: float
        def __init__(self, iterations: _Optional[int] = ..., residual: _Optional[float] = ...) -> None: ...
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    progress: SolveUpdate.Progress
    result: Result
    def __init__(self, progress: _Optional[_Union[SolveUpdate.Progress, _Mapping]] = ..., result: _Optional[_Union[Result, _Mapping]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ["apply", "col2im", "fetch", "gather_transform", "im2col", "solve"]
    APPLY_FIELD_NUMBER: _ClassVar[int]
    COL2IM_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    GATHER_TRANSFORM_FIELD_NUMBER: _ClassVar[int]
    IM2COL_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    apply: _solve_pb2.ApplyRequest
    col2im: _im2col_pb2.Col2imRequest
    fetch: bool
    gather_transform: _gather_pb2.GatherTransformRequest
    im2col: _im2col_pb2.Im2colRequest
    solve: _solve_pb2.SolveRequest
    def __init__(self, im2col: _Optional[_Union[_im2col_pb2.Im2colRequest, _Mapping]] = ..., col2im: _Optional[_Union[_im2col_pb2.Col2imRequest, _Mapping]] = ..., gather_transform: _Optional[_Union[_gather_pb2.GatherTransformRequest, _Mapping]] = ..., solve: _Optional[_Union[_solve_pb2.SolveRequest, _Mapping]] = ..., apply: _Optional[_Union[_solve_pb2.ApplyRequest, _Mapping]] = ..., fetch: bool = ...) -> None: ...

class StoreOperatorRequest(_message.Message):
    __slots__ = ["a", "key"]
    A_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    a: _solve_pb2.Operator
    key: bytes
    def __init__(self, a: _Optional[_Union[_solve_pb2.Operator, _Mapping]] = ..., key: _Optional[bytes] = ...) -> None: ...

class Timing(_message.Message):
    __slots__ = ["compute", "download", "queue", "upload"]
    COMPUTE_FIELD_NUMBER: _ClassVar[int]
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    compute: float
    download: float
    queue: float
    upload: float
    def __init__(self, queue: _Optional[float] = ..., upload: _Optional[float] = ..., compute: _Optional[float] = ..., download: _Optional[float] = ...) -> None: ...

class UnknownIds(_message.Message):
    __slots__ = ["ids"]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, ids: _Optional[_Iterable[str]] = ...) -> None: ...

class UploadRequest(_message.Message):
    __slots__ = ["data", "header"]
    class Header(_message.Message):
        __slots__ = ["dtype", "key", "part", "shape"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        KEY_FIELD_NUMBER: _ClassVar[int]
        PART_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        dtype: _tensor_pb2.DType
        key: bytes
        part: Range
        shape: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ..., shape: _Optional[_Iterable[int]] = ..., key: _Optional[bytes] = ..., part: _Optional[_Union[Range, _Mapping]] = ...) -> None: ...
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    header: UploadRequest.Header
    def __init__(self, header: _Optional[_Union[UploadRequest.Header, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...
