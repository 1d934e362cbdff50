; model_call for an entry with sizes at run time: the two lists of sizes are the last input and the last output.

@input_count = external constant i64
@output_count = external constant i64

declare i32 @model_call_sized(ptr, ptr, ptr, ptr, ptr, ptr)

define i32 @model_call(ptr %inputs, ptr %outputs, ptr %scratch, ptr %pool) {
  %input_count = load i64, ptr @input_count
  %last_input = getelementptr ptr, ptr %inputs, i64 %input_count
  %given = load ptr, ptr %last_input
  %output_count = load i64, ptr @output_count
  %last_output = getelementptr ptr, ptr %outputs, i64 %output_count
  %found = load ptr, ptr %last_output
  %status = call i32 @model_call_sized(ptr %inputs, ptr %given, ptr %outputs, ptr %found, ptr %scratch, ptr %pool)
  ret i32 %status
}
