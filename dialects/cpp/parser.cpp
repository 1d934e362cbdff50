// MLIR's own parser, for single ops of upstream dialects. The C API would verify them out of their context.

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Parser/Parser.h"

// `text` must be followed by a zero byte.
extern "C" bool hlocParseUnverified(MlirContext context, MlirStringRef text, MlirBlock into) {
  mlir::ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  return mlir::succeeded(mlir::parseSourceString(unwrap(text), unwrap(into), config));
}
