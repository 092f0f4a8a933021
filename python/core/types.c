// Lets Python ask the compiler's rules for arrays and numbers.
#include "core.h"

#include "compiler/array_rules.h"
#include "compiler/types.h"

// The name stays the tuple's.
static int to_given_array(PyObject *tuple, void *address) {
    GivenArray *array = address;
    Py_ssize_t element_size = 0;
    Py_ssize_t item_size = 0;
    int shape_rule = 0;
    PyObject *shape = NULL;
    if (!PyArg_ParseTuple(tuple, "sninO!", &array->name, &element_size, &shape_rule, &item_size,
                          &PyTuple_Type, &shape)) {
        return false;
    }
    array->element_size = (size_t)element_size;
    array->shape_rule = (ShapeRule)shape_rule;
    array->item_size = (size_t)item_size;
    array->shape.count = min_size(MAX_AXES, (size_t)PyTuple_Size(shape));
    for (size_t i = 0; i < array->shape.count; i++) {
        array->shape.lengths[i] = PyLong_AsSize_t(PyTuple_GetItem(shape, (Py_ssize_t)i));
    }
    return !PyErr_Occurred();
}

PyObject *core_check_type(PyObject *module, PyObject *arguments) {
    (void)module;
    GivenArray array;
    const char *dtype = NULL;
    const char *wanted = NULL;
    if (!PyArg_ParseTuple(arguments, "O&ss", to_given_array, &array, &dtype, &wanted)) {
        return NULL;
    }
    Error error = {0};
    if (array_check_type(&array, (Literal){dtype, dtype + strlen(dtype)}, wanted, &error)) {
        Py_RETURN_NONE;
    }
    return error.kind == ERROR_USAGE ? PyErr_Format(PyExc_TypeError, "%s", error.text)
                                     : raise_error(&error);
}

PyObject *core_check_shapes(PyObject *module, PyObject *list) {
    (void)module;
    GivenArray arrays[2 * MAX_ARRAYS];
    size_t count = min_size(COUNT_OF(arrays), (size_t)PyList_Size(list));
    for (size_t i = 0; i < count; i++) {
        if (PyErr_Occurred() || !to_given_array(PyList_GetItem(list, (Py_ssize_t)i), &arrays[i])) {
            return NULL;
        }
    }
    Error error = {0};
    return arrays_check_shapes(arrays, count, &error) ? Py_NewRef(Py_None) : raise_error(&error);
}

// False for an integer that neither 64 bits nor a double can hold.
static bool read_integer(PyObject *number, long double *value) {
    int overflow = 0;
    *value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow) {
        *value = PyLong_AsUnsignedLongLong(number);
    }
    if (!PyErr_Occurred()) {
        return true;
    }
    PyErr_Clear();
    PyObject *real = PyNumber_Float(number);
    bool is_exact = real && PyObject_RichCompareBool(real, number, Py_EQ) == 1;
    *value = is_exact ? PyFloat_AsDouble(real) : 0;
    Py_XDECREF(real);
    PyErr_Clear();
    return is_exact;
}

PyObject *core_pack_number(PyObject *module, PyObject *arguments) {
    (void)module;
    int letter = 0;
    Py_ssize_t size = 0;
    PyObject *number = NULL;
    if (!PyArg_ParseTuple(arguments, "CnO", &letter, &size, &number)) {
        return NULL;
    }
    char bytes[sizeof(uint64_t)];
    ParameterType type = {.kind = kind_of_letter((char)letter),
                          .value_size = min_size(sizeof bytes, (size_t)size)};
    bool is_integer = PyLong_Check(number);
    long double value = is_integer ? 0 : PyFloat_AsDouble(number);
    if (PyErr_Occurred()) {
        return NULL;
    }
    return (!is_integer || read_integer(number, &value)) &&
                   number_store_exactly(&type, value, is_integer, bytes)
               ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)type.value_size)
               : Py_NewRef(Py_None);
}
