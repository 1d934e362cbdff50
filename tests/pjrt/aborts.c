/* A plugin that says whether it may ask a metadata server, and aborts. */

#include <stdio.h>
#include <stdlib.h>

void *GetPjrtApi(void) {
  const char *skip = getenv("TPU_SKIP_MDS_QUERY");
  fprintf(stderr, "last words, with TPU_SKIP_MDS_QUERY=%s\n", skip ? skip : "unset");
  abort();
}
