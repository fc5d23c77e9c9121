/* Compiles only if what the extension declares of XLA's FFI is what XLA's header declares. */
#include "frameworks/xla_abi.h"

#include <xla/ffi/api/c_api.h>

#define SAME(ours, field, theirs, its_field)                                                       \
    static_assert(offsetof(ours, field) == offsetof(theirs, its_field) &&                          \
                  sizeof(ours::field) == sizeof(((theirs *)0)->its_field))
#define EQUAL(ours, theirs) static_assert(int(ours) == int(theirs))
#define SAME_DTYPE(name) EQUAL(XLA_##name, XLA_FFI_DataType_##name)

SAME(xla_version, size, XLA_FFI_Api_Version, struct_size);
SAME(xla_version, major, XLA_FFI_Api_Version, major_version);
SAME(xla_version, minor, XLA_FFI_Api_Version, minor_version);
SAME(xla_metadata, version, XLA_FFI_Metadata, api_version);
SAME(xla_metadata, traits, XLA_FFI_Metadata, traits);
SAME(xla_extension, type, XLA_FFI_Metadata_Extension, extension_base.type);
SAME(xla_extension, metadata, XLA_FFI_Metadata_Extension, metadata);
SAME(xla_buffer, dtype, XLA_FFI_Buffer, dtype);
SAME(xla_buffer, data, XLA_FFI_Buffer, data);
SAME(xla_buffer, rank, XLA_FFI_Buffer, rank);
SAME(xla_buffer, extents, XLA_FFI_Buffer, dims);
SAME(xla_buffers, count, XLA_FFI_Args, size);
SAME(xla_buffers, buffers, XLA_FFI_Args, args);
SAME(xla_buffers, count, XLA_FFI_Rets, size);
SAME(xla_buffers, buffers, XLA_FFI_Rets, rets);
SAME(xla_string, bytes, XLA_FFI_ByteSpan, ptr);
SAME(xla_string, length, XLA_FFI_ByteSpan, len);
SAME(xla_scalar, dtype, XLA_FFI_Scalar, dtype);
SAME(xla_scalar, value, XLA_FFI_Scalar, value);
SAME(xla_array, dtype, XLA_FFI_Array, dtype);
SAME(xla_array, count, XLA_FFI_Array, size);
SAME(xla_array, values, XLA_FFI_Array, data);
SAME(xla_attributes, count, XLA_FFI_Attrs, size);
SAME(xla_attributes, kinds, XLA_FFI_Attrs, types);
SAME(xla_attributes, values, XLA_FFI_Attrs, attrs);
SAME(xla_error_request, message, XLA_FFI_Error_Create_Args, message);
SAME(xla_error_request, code, XLA_FFI_Error_Create_Args, errc);
SAME(xla_stream_request, execution, XLA_FFI_Stream_Get_Args, ctx);
SAME(xla_stream_request, stream, XLA_FFI_Stream_Get_Args, stream);
SAME(xla_ordinal_request, execution, XLA_FFI_DeviceOrdinal_Get_Args, ctx);
SAME(xla_ordinal_request, ordinal, XLA_FFI_DeviceOrdinal_Get_Args, device_ordinal);
SAME(xla_api, create_error, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME(xla_api, get_stream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME(xla_api, get_ordinal, XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get);
SAME(xla_frame, extension, XLA_FFI_CallFrame, extension_start);
SAME(xla_frame, api, XLA_FFI_CallFrame, api);
SAME(xla_frame, execution, XLA_FFI_CallFrame, ctx);
SAME(xla_frame, arguments, XLA_FFI_CallFrame, args);
SAME(xla_frame, results, XLA_FFI_CallFrame, rets);
SAME(xla_frame, attributes, XLA_FFI_CallFrame, attrs);

EQUAL(XLA_MAJOR_VERSION, XLA_FFI_API_MAJOR);
static_assert(XLA_MINOR_VERSION <= XLA_FFI_API_MINOR);
EQUAL(XLA_METADATA_EXTENSION, XLA_FFI_Extension_Metadata);
EQUAL(XLA_INVALID_ARGUMENT, XLA_FFI_Error_Code_INVALID_ARGUMENT);
EQUAL(XLA_RESOURCE_EXHAUSTED, XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
EQUAL(XLA_INTERNAL, XLA_FFI_Error_Code_INTERNAL);
EQUAL(XLA_ARRAY_ATTRIBUTE, XLA_FFI_AttrType_ARRAY);
EQUAL(XLA_SCALAR_ATTRIBUTE, XLA_FFI_AttrType_SCALAR);
EQUAL(XLA_STRING_ATTRIBUTE, XLA_FFI_AttrType_STRING);
SAME_DTYPE(PRED);
SAME_DTYPE(S8);
SAME_DTYPE(S16);
SAME_DTYPE(S32);
SAME_DTYPE(S64);
SAME_DTYPE(U8);
SAME_DTYPE(U16);
SAME_DTYPE(U32);
SAME_DTYPE(U64);
SAME_DTYPE(F16);
SAME_DTYPE(BF16);
SAME_DTYPE(F32);
SAME_DTYPE(F64);
SAME_DTYPE(C64);
SAME_DTYPE(C128);
