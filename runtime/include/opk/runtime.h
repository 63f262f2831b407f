//===- runtime.h - Loads compiled opk modules and launches them -----------===//
//
// The caller owns every tensor, the workspace and the stream, and the caller's
// current CUDA context is used. Everything but `opk_module_free` may be called
// on one module from many threads at once.
//
// A struct that begins with `struct_size` may gain fields at its end. Zero it,
// then set `struct_size` to its `sizeof`.
//
//===----------------------------------------------------------------------===//

#ifndef OPK_RUNTIME_H
#define OPK_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Rises when this interface gains something. Nothing is ever taken away.
#define OPK_ABI_VERSION 2

/// The DLPack type code of i1, which has 8 bits. DLPack 0.8 calls it kDLBool.
#define OPK_DL_BOOL 6
/// Those of fp8, which DLPack 1.1 calls kDLFloat8_e4m3fn and kDLFloat8_e5m2.
#define OPK_DL_FLOAT8_E4M3FN 10
#define OPK_DL_FLOAT8_E5M2 12

/// The size of an error buffer, in bytes.
#define OPK_ERROR_BUFFER_SIZE 16

/// The alignment that a workspace must have, in bytes.
#define OPK_WORKSPACE_ALIGNMENT 16

/// How a call ended. After anything but OPK_OK, `opk_last_message` says why.
typedef enum opk_status {
  OPK_OK = 0,
  /// The call was refused, and nothing was launched or written.
  OPK_INVALID_ARGUMENT = 1,
  /// There is no such function, argument or result.
  OPK_NOT_FOUND = 2,
  /// The file cannot be read.
  OPK_IO_ERROR = 3,
  /// The bytes are not a module, or have been cut or altered.
  OPK_INVALID_MODULE = 4,
  /// The module needs a newer runtime, or has no code for this GPU.
  OPK_UNSUPPORTED = 5,
  /// There is no usable driver, no device or no current context.
  OPK_NO_DEVICE = 6,
  /// The driver reported a failure.
  OPK_DRIVER_ERROR = 7,
  /// The host is out of memory.
  OPK_OUT_OF_MEMORY = 8,
  /// A kernel met bad data. From a launch, it is the error of an earlier one,
  /// and nothing was launched.
  OPK_DATA_ERROR = 9
} opk_status;

/// A loaded `.opk` file.
typedef struct opk_module opk_module;

/// An entry point. It lives as long as its module, as do all the strings and
/// shapes that describe it.
typedef struct opk_function opk_function;

/// The OPK_ABI_VERSION that the library was built with.
uint32_t opk_abi_version(void);

/// Why this thread's latest failed call failed. Never null, and valid until
/// this thread's next failure.
const char *opk_last_message(void);

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

typedef struct opk_load_options {
  size_t struct_size;
  /// Null for CUDA. opk's own tools put their emulator here.
  const struct opk_driver *driver;
} opk_load_options;

/// Loads and verifies a module, which needs neither a GPU nor a driver.
/// `options` may be null. On failure `*module` is null.
opk_status opk_module_load_file(const char *path,
                                const opk_load_options *options,
                                opk_module **module);

/// The same from memory. The bytes are copied, and may have any alignment.
opk_status opk_module_load_memory(const void *data, size_t size,
                                  const opk_load_options *options,
                                  opk_module **module);

/// Frees a module, or does nothing for null. Its launches must have finished,
/// and graphs that captured them must not be replayed afterwards. A data error
/// that is still unread is printed, and the process will not exit with status
/// 0.
void opk_module_free(opk_module *module);

/// The module's `index`-th entry point, or null past the last.
const opk_function *opk_module_function(const opk_module *module, size_t index);

/// Looks an entry point up by name.
opk_status opk_module_find(const opk_module *module, const char *name,
                           const opk_function **function);

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

/// What an argument is. Results are always tensors.
typedef enum opk_kind { OPK_TENSOR = 0, OPK_I64 = 1, OPK_F64 = 2 } opk_kind;

typedef struct opk_function_info {
  size_t struct_size;
  const char *name;
  size_t argument_count;
  size_t result_count;
} opk_function_info;

/// An argument or a result, as the program declares it.
typedef struct opk_value_info {
  size_t struct_size;
  opk_kind kind;
  DLDataType dtype;
  /// `rank` extents, with -1 for a dynamic one.
  const int64_t *shape;
  int32_t rank;
  /// The argument whose buffer this result may be given, or -1.
  int32_t may_alias;
  /// Non-zero for an argument that is never read, whose data may be null.
  int32_t shape_only;
  /// Non-zero for a tensor that takes any outer strides.
  int32_t strided;
  /// The `rank` dimensions as they lie in memory, outermost first. Null for a
  /// row-major tensor.
  const uint8_t *layout;
  /// The bytes to which a tensor's address must be aligned.
  size_t alignment;
} opk_value_info;

/// Each fills `*info`, whose `struct_size` the caller has set.
opk_status opk_describe_function(const opk_function *function,
                                 opk_function_info *info);
opk_status opk_describe_argument(const opk_function *function, size_t index,
                                 opk_value_info *info);
opk_status opk_describe_result(const opk_function *function, size_t index,
                               opk_value_info *info);

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// A borrowed tensor or a host scalar.
typedef struct opk_argument {
  opk_kind kind;
  union {
    const DLTensor *tensor;
    int64_t i64;
    double f64;
  } value;
} opk_argument;

typedef struct opk_call {
  size_t struct_size;
  /// Tensors are on the current device, at their declared alignment. They are
  /// dense in their declared layout, unless they are declared strided: then
  /// only the innermost stride must be 1. Arguments may overlap each other.
  const opk_argument *arguments;
  size_t argument_count;
  /// A result may coincide exactly with its `may_alias` argument, and may
  /// overlap nothing else, nor itself.
  const DLTensor *results;
  size_t result_count;
  /// Device memory of at least `opk_workspace_size` bytes. It may hold garbage,
  /// and serves one call at a time.
  void *workspace;
  size_t workspace_size;
  /// A CUstream or cudaStream_t of the current context. Null is the legacy
  /// default stream, whatever the caller was compiled with.
  void *stream;
  /// Null, to have the module keep a data error for `opk_module_check`. Or
  /// OPK_ERROR_BUFFER_SIZE bytes of 8-byte aligned device memory that the
  /// caller has zeroed, where a data error stays until it is zeroed again.
  void *error_buffer;
  /// The most iterations that a loop on the device may take, or zero for no
  /// bound. A loop that would take more ends there, with a data error.
  int64_t max_turns;
} opk_call;

/// Writes the shape of result `index` to `shape`, which has room for `capacity`
/// extents. Reads only the arguments' types, shapes and scalars, and needs no
/// device.
opk_status opk_result_shape(const opk_function *function,
                            const opk_argument *arguments,
                            size_t argument_count, size_t index, int64_t *shape,
                            size_t capacity);

/// The bytes of workspace that these arguments need on the current device,
/// wherever their data lies. Reads only types, shapes and scalars.
///
/// A function's first query or launch in a context hands its kernels to the
/// driver.
opk_status opk_workspace_size(const opk_function *function,
                              const opk_argument *arguments,
                              size_t argument_count, size_t *size);

/// Checks the whole call, then enqueues its kernels on the stream. It neither
/// allocates nor synchronises, and can be captured in a CUDA graph.
///
/// The exception is a conditional or a loop outside a capture, for which every
/// launch builds a graph. Prepare such a call to make it fast.
///
/// If a data error has reached the module, and the stream is not being
/// captured, it launches nothing and does as `opk_module_poll`. So does a
/// prepared call.
opk_status opk_launch(const opk_function *function, const opk_call *call);

//===----------------------------------------------------------------------===//
// Prepared calls
//===----------------------------------------------------------------------===//

/// A checked call, as a CUDA graph in the context that was current. It serves
/// one thread at a time, and must be freed before its module.
typedef struct opk_prepared opk_prepared;

/// Checks a call and keeps its shapes, scalars and addresses, without launching
/// it. The device memory stays borrowed, and its contents may change between
/// launches. The call's stream is ignored. On failure `*prepared` is null.
opk_status opk_prepare(const opk_function *function, const opk_call *call,
                       opk_prepared **prepared);

/// Enqueues the call on a stream, with one graph launch. Where the stream is
/// being captured, its steps join that graph, which does not need `prepared`
/// afterwards.
opk_status opk_launch_prepared(const opk_prepared *prepared, void *stream);

/// Frees a prepared call, or does nothing for null. Launches that are under way
/// run to their end.
void opk_prepared_free(opk_prepared *prepared);

//===----------------------------------------------------------------------===//
// Data errors
//===----------------------------------------------------------------------===//

/// A fault that only the device could see, such as a division by zero.
typedef struct opk_data_error {
  size_t struct_size;
  /// These strings live as long as the module.
  const char *op;
  const char *location;
  const char *message;
  /// The lowest offending index.
  int64_t index;
} opk_data_error;

/// Waits for all the work of the current context, and then does as
/// `opk_module_poll`. Since ABI version 2.
opk_status opk_module_check(const opk_module *module, opk_data_error *error);

/// Looks for a data error of a launch that had no error buffer, without waiting
/// or calling the driver. Returns OPK_OK if none has arrived. Otherwise takes
/// one from the module, returns OPK_DATA_ERROR, sets the last message, and
/// fills
/// `*error` unless it is null. Since ABI version 2.
opk_status opk_module_poll(const opk_module *module, opk_data_error *error);

/// Decodes `host_copy`, the caller's copy of an error buffer that `module`'s
/// launches used. Returns OPK_OK if it holds no error. Otherwise returns
/// OPK_DATA_ERROR, sets the last message, and fills `*error` unless it is null.
opk_status opk_read_data_error(const opk_module *module, const void *host_copy,
                               opk_data_error *error);

#ifdef __cplusplus
} // extern "C"
#endif

#endif // OPK_RUNTIME_H
