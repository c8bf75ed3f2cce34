/* What all exported libraries share. Within one version of the ABI it never changes. */
#ifndef COTILE_ABI_VERSION
#define COTILE_ABI_VERSION 1

typedef enum cotile_status {
  COTILE_OK = 0,
  COTILE_BAD_ARGUMENT = 1, /* Nothing has been written. */
  COTILE_CHECK_FAILED = 2, /* A check in the kernel. Outputs may be partly written. */
  COTILE_OUT_OF_MEMORY = 3,
  COTILE_UNSUPPORTED = 4, /* The library has no code for this CPU or GPU. */
  COTILE_NO_DRIVER = 5,
  COTILE_DRIVER_ERROR = 6
} cotile_status;

/* A warning or an error. No text is null, and `line` is 0 where it is unknown. */
typedef struct cotile_report {
  cotile_status status; /* COTILE_OK for a warning. */
  const char *code, *message, *hint, *file;
  int32_t line, column;
} cotile_report;

/* A null pointer to options means the same as options that are all zero. */
typedef struct cotile_options {
  /* "cpu", "cuda", "hip", or one variant such as "avx2" or "sm_90a". Null means the CPU
     if the library has code for one and there is no `stream`, and otherwise a GPU. */
  const char *target;
  /* A call on a stream returns once its work is queued. Without one, it waits. */
  void *stream;
  /* Nonzero to wait in any case. */
  int32_t wait;
  /* For a call with no tensor on a GPU: COTILE_GPU(n), or 0 for the thread's own. */
  int32_t gpu;
  /* Null, or it gives the GPU memory in which a GPU call returns a tensor. */
  void *(*allocate)(int64_t bytes, void *context);
  /* Null, or it hears each warning and then any error, on the calling thread. The
     report lasts until it returns. */
  void (*report)(const cotile_report *report, void *context);
  void *context;
  int64_t reserved[4]; /* Zeros. */
} cotile_options;

#define COTILE_GPU(number) ((number) + 1)
/* The default stream, for a call that is not to wait. */
#define COTILE_DEFAULT_STREAM ((void *)1)

/* An argument or a result of any type, for bindings in other languages. */
typedef struct cotile_value {
  void *data;    /* A tensor's first element. A scalar lies here itself. */
  int32_t dtype; /* The number that the manifest gives for the element type. */
  int32_t rank;
  int64_t read_only;
  int64_t shape[12];
  int64_t byte_strides[12];
} cotile_value;

#elif COTILE_ABI_VERSION != 1
#error "libraries with different versions of cotile's ABI cannot share a source file"
#endif
