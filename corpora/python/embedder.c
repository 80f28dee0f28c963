// A program with Python inside, which Python can call and be called back from.
#include <Python.h>

// Naming this gives the executable a copy of the library's object, which the library then uses.
PyTypeObject *code_type(void) { return &PyCode_Type; }

void call_back(void (*function)(void)) { function(); }

#ifdef LIKE_A_DEBUG_BUILD
void _Py_NegativeRefcount(void) {}
#endif

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
