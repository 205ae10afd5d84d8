/* C++'s operators under their mangled names: the event, the name, its parameters, and the same as
   arguments. An alignment travels as a size_t, and a nothrow tag by its address. */
#ifndef HEAPTRIAL_TRACE_OPERATORS_H
#define HEAPTRIAL_TRACE_OPERATORS_H

#define NEW_FORMS(FORM, event, name) \
    FORM(event, name, (size_t size), (size), 0) \
    FORM(event##_nothrow, name##RKSt9nothrow_t, (size_t size, void *tag), (size, tag), 0) \
    FORM(event##_aligned, name##St11align_val_t, (size_t size, size_t to), (size, to), to) \
    FORM(event##_aligned_nothrow, name##St11align_val_tRKSt9nothrow_t, \
         (size_t size, size_t to, void *tag), (size, to, tag), to)

#define DELETE_FORMS(FORM, event, name) \
    FORM(event, name, (void *block), (block)) \
    FORM(event##_sized, name##m, (void *block, size_t size), (block, size)) \
    FORM(event##_nothrow, name##RKSt9nothrow_t, (void *block, void *tag), (block, tag)) \
    FORM(event##_aligned, name##St11align_val_t, (void *block, size_t to), (block, to)) \
    FORM(event##_sized_aligned, name##mSt11align_val_t, (void *block, size_t size, size_t to), \
         (block, size, to)) \
    FORM(event##_aligned_nothrow, name##St11align_val_tRKSt9nothrow_t, \
         (void *block, size_t to, void *tag), (block, to, tag))

#define EACH_NEW(FORM) NEW_FORMS(FORM, EVENT_new, _Znwm) NEW_FORMS(FORM, EVENT_new_array, _Znam)
#define EACH_DELETE(FORM) \
    DELETE_FORMS(FORM, EVENT_delete, _ZdlPv) DELETE_FORMS(FORM, EVENT_delete_array, _ZdaPv)

#define DECLARE_NEW(event, name, parameters, ...) \
    __attribute__((visibility("default"))) void *name parameters;
#define DECLARE_DELETE(event, name, parameters, ...) \
    __attribute__((visibility("default"))) void name parameters;
EACH_NEW(DECLARE_NEW)
EACH_DELETE(DECLARE_DELETE)

#endif
