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

/* The position of the row with this name, or else of the first with it after its first dot, or -1.
   So a key of a state_dict, "fc.weight", finds "params.fc.weight". */
static inline int hloc_find(const hloc_array *table, const char *name) {
  int row, skips;
  for (skips = 0; skips < 2 && *name; skips++)
    for (row = 0; table[row].name; row++) {
      const char *own = table[row].name, *wanted = name;
      while (skips && *own && *own++ != '.') continue;
      while (*wanted && *wanted == *own) wanted++, own++;
      if (*wanted == *own) return row;
    }
  return -1;
}
#endif
