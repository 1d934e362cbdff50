#ifndef HLOC_POOL_DEFINED
#define HLOC_POOL_DEFINED

#define HLOC_SCRATCH_ALIGNMENT 64

/* What a call returns. */
#define HLOC_OK 0
#define HLOC_BAD_SCRATCH 1 /* null, or not aligned; nothing was written */

/* Fill one in to bring your own threads. */
typedef struct hloc_pool {
  uint32_t size, workers; /* sizeof this struct; how many tasks can run at once */
  void *context;
  /* Calls task(argument, i) once for each i below count, and returns when all are done. */
  void (*run)(void *context, uint32_t count, void (*task)(void *argument, uint32_t i), void *argument);
} hloc_pool;

/* Only in static and shared libraries. `threads` counts the caller; 0 means one for each core that it may run on. */
hloc_pool *hloc_pool_new(int threads);
void hloc_pool_free(hloc_pool *pool);

#endif

#ifndef HLOC_PYTHON_CALLBACK
#define HLOC_PYTHON_CALLBACK 2 /* a branch that calls Python was taken, as for an Equinox error; no output is valid */
#endif

#ifndef HLOC_SIZE_OUT_OF_RANGE
/* With these, nothing was written. */
#define HLOC_SIZE_OUT_OF_RANGE 3     /* a size, given or computed, is outside its range or too small for an op */
#define HLOC_SIZE_MISMATCH 4         /* sizes that must be equal are not */
#define HLOC_SHAPE_ASSERTION_FAILED 5
#endif

#ifndef HLOC_BAD_WEIGHTS
#define HLOC_BAD_WEIGHTS 6 /* the last input is not this object's file of weights; nothing was written */
#endif
