// The C++ side of Enzyme's library: the call of its pipeline, and the names that it expects of Python.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// As absl::StatusOr<std::pair<std::string, std::string>> is laid out. The pair is there only on success.
struct Outcome {
  using Texts = std::pair<std::string, std::string>;

  std::uintptr_t status;
  union {
    Texts texts;
  };

  bool is_success() const { return status == 1; }
  ~Outcome() {
    if (is_success()) texts.~Texts();
  }
};

using RunPipeline = Outcome (*)(const std::vector<std::string> &, const std::string &, const std::string &);

extern "C" bool hlocRunEnzyme(RunPipeline run, const char *module, std::size_t length, const char *pipeline) {
  return run({}, std::string(module, length), pipeline).is_success();
}

// The library is a Python extension, and does not load unless these exist. It uses none of them to run a pipeline.
// build.rs exports them from the command, and not from the PJRT plugin, which may live inside a real Python.
extern "C" {
std::uintptr_t
    PyBaseObject_Type, PyBytes_Type, PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer, PyCapsule_New,
    PyCapsule_SetContext, PyDict_Contains, PyDict_GetItemWithError, PyDict_New, PyDict_SetItem, PyDict_SetItemString,
    PyErr_Clear, PyErr_ExceptionMatches, PyErr_Fetch, PyErr_Format, PyErr_FormatV, PyErr_NoMemory,
    PyErr_NormalizeException, PyErr_Occurred, PyErr_Restore, PyErr_SetString, PyErr_WarnFormat, PyErr_WriteUnraisable,
    PyEval_EvalCode, PyExc_AttributeError, PyExc_BufferError, PyExc_ImportError, PyExc_IndexError, PyExc_KeyError,
    PyExc_MemoryError, PyExc_OverflowError, PyExc_RuntimeError, PyExc_RuntimeWarning, PyExc_StopIteration,
    PyExc_SystemError, PyExc_TypeError, PyExc_ValueError, PyException_GetTraceback, PyException_SetCause,
    PyException_SetContext, PyException_SetTraceback, PyFrame_GetBack, PyFrame_GetCode, PyFrame_GetLineNumber,
    PyGILState_Ensure, PyGILState_Release, PyImport_ImportModule, PyIndex_Check, PyInterpreterState_Get,
    PyInterpreterState_GetDict, PyList_Append, PyList_New, PyList_Type, PyLong_AsLongLong, PyLong_AsUnsignedLongLong,
    PyLong_FromLong, PyLong_FromLongLong, PyLong_FromSize_t, PyLong_FromUnsignedLong, PyLong_FromUnsignedLongLong,
    PyLong_Type, PyMem_Calloc, PyMem_Free, PyMem_Malloc, PyModuleDef_Init, PyModule_GetDef, PyModule_GetDict,
    PyModule_GetState, PyModule_NewObject, PyModule_Type, PyNumber_InPlaceOr, PyNumber_Index, PyNumber_Long,
    PyNumber_Lshift, PyNumber_Subtract, PyObject_Free, PyObject_GC_Del, PyObject_GC_Track, PyObject_GC_UnTrack,
    PyObject_GenericGetAttr, PyObject_GetAttr, PyObject_GetAttrString, PyObject_HasAttr, PyObject_IsSubclass,
    PyObject_Malloc, PyObject_Repr, PyObject_SetAttr, PyObject_Str, PyObject_Vectorcall, PyObject_VectorcallMethod,
    PySequence_Check, PySequence_GetItem, PySequence_Size, PySequence_Tuple, PyTuple_New, PyTuple_Pack, PyTuple_Type,
    PyType_FromSpec, PyType_GenericAlloc, PyType_GenericNew, PyType_GetName, PyType_IsSubtype, PyType_Ready,
    PyType_Type, PyUnicode_AsUTF8, PyUnicode_AsUTF8AndSize, PyUnicode_FromFormat, PyUnicode_FromString,
    PyUnicode_FromStringAndSize, PyUnicode_InternFromString, PyUnicode_InternInPlace, PyUnicode_Type, PyVectorcall_Call,
    Py_AtExit, Py_BuildValue, Py_CompileStringExFlags, _PyObject_GC_New, _PyObject_LookupAttr, _PyType_Lookup,
    _Py_Dealloc, _Py_FalseStruct, _Py_NoneStruct, _Py_NotImplementedStruct, _Py_TrueStruct;
}
