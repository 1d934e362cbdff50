#ifndef HLOC_ARRAY_DEFINED
#define HLOC_ARRAY_DEFINED
/* One input or output. */
typedef struct hloc_array {
  const char *name;    /* as in the module, or "" */
  const char *element; /* "f32", "i64", "bf16", ... */
  size_t rank;
  const int64_t *dims;
  size_t bytes;
} hloc_array;

/* The position of the row with exactly this name, or -1. */
static inline int hloc_find(const hloc_array *table, const char *name) {
  int row;
  for (row = 0; table[row].name; row++) {
    size_t at = 0;
    while (name[at] && name[at] == table[row].name[at]) at++;
    if (at && name[at] == table[row].name[at]) return row;
  }
  return -1;
}
#endif
