// A Python extension that crashes and aborts.
#include <Python.h>

#include <cassert>

static PyObject *cache;

static PyObject *first(PyObject *, PyObject *) { return PyList_GET_ITEM(cache, 0); }

static PyObject *positive(PyObject *, PyObject *number) {
  long value = PyLong_AsLong(number);
  assert(value > 0);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"first", first, METH_NOARGS, nullptr}, {"positive", positive, METH_O, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast", nullptr, -1, methods, nullptr, nullptr, nullptr, nullptr};

PyMODINIT_FUNC PyInit_fast() { return PyModule_Create(&definition); }
