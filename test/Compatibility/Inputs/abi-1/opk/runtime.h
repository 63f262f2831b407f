// The declarations of ABI version 1. This file may not change.

#ifndef OPK_RUNTIME_H
#define OPK_RUNTIME_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPK_ABI_VERSION 1

#define OPK_DL_BOOL 6

#define OPK_ERROR_BUFFER_SIZE 16

#define OPK_WORKSPACE_ALIGNMENT 16

typedef enum opk_status {
  OPK_OK = 0,
  OPK_INVALID_ARGUMENT = 1,
  OPK_NOT_FOUND = 2,
  OPK_IO_ERROR = 3,
  OPK_INVALID_MODULE = 4,
  OPK_UNSUPPORTED = 5,
  OPK_NO_DEVICE = 6,
  OPK_DRIVER_ERROR = 7,
  OPK_OUT_OF_MEMORY = 8,
  OPK_DATA_ERROR = 9
} opk_status;

typedef struct opk_module opk_module;

typedef struct opk_function opk_function;

uint32_t opk_abi_version(void);

const char *opk_last_message(void);

typedef struct opk_load_options {
  size_t struct_size;
  const struct opk_driver *driver;
} opk_load_options;

opk_status opk_module_load_file(const char *path,
                                const opk_load_options *options,
                                opk_module **module);

opk_status opk_module_load_memory(const void *data, size_t size,
                                  const opk_load_options *options,
                                  opk_module **module);

void opk_module_free(opk_module *module);

const opk_function *opk_module_function(const opk_module *module, size_t index);

opk_status opk_module_find(const opk_module *module, const char *name,
                           const opk_function **function);

typedef enum opk_kind { OPK_TENSOR = 0, OPK_I64 = 1, OPK_F64 = 2 } opk_kind;

typedef struct opk_function_info {
  size_t struct_size;
  const char *name;
  size_t argument_count;
  size_t result_count;
} opk_function_info;

typedef struct opk_value_info {
  size_t struct_size;
  opk_kind kind;
  DLDataType dtype;
  const int64_t *shape;
  int32_t rank;
  int32_t may_alias;
  int32_t shape_only;
  int32_t strided;
} opk_value_info;

opk_status opk_describe_function(const opk_function *function,
                                 opk_function_info *info);
opk_status opk_describe_argument(const opk_function *function, size_t index,
                                 opk_value_info *info);
opk_status opk_describe_result(const opk_function *function, size_t index,
                               opk_value_info *info);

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
  const opk_argument *arguments;
  size_t argument_count;
  const DLTensor *results;
  size_t result_count;
  void *workspace;
  size_t workspace_size;
  void *stream;
  void *error_buffer;
  int64_t max_turns;
} opk_call;

opk_status opk_result_shape(const opk_function *function,
                            const opk_argument *arguments,
                            size_t argument_count, size_t index, int64_t *shape,
                            size_t capacity);

opk_status opk_workspace_size(const opk_function *function,
                              const opk_argument *arguments,
                              size_t argument_count, size_t *size);

opk_status opk_launch(const opk_function *function, const opk_call *call);

typedef struct opk_prepared opk_prepared;

opk_status opk_prepare(const opk_function *function, const opk_call *call,
                       opk_prepared **prepared);

opk_status opk_launch_prepared(const opk_prepared *prepared, void *stream);

void opk_prepared_free(opk_prepared *prepared);

typedef struct opk_data_error {
  size_t struct_size;
  const char *op;
  const char *location;
  const char *message;
  int64_t index;
} opk_data_error;

opk_status opk_read_data_error(const opk_module *module, const void *host_copy,
                               opk_data_error *error);

#ifdef __cplusplus
}
#endif

#endif
