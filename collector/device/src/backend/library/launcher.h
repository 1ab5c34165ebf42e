// What follows a user's file when an arm names its launcher. Every name has a prefix, since the file may define any other.
#include <kassay.h>

#include <exception>
#include <string>

// It converts to any pointer, and an offset counts elements.
struct kassay_buffer {
    char* kassay_start;
    int64_t kassay_element_bytes;

    template <class KassayElement>
    operator KassayElement*() const {
        return (KassayElement*)kassay_start;
    }

    template <class KassayCount>
    kassay_buffer operator+(KassayCount kassay_offset) const {
        return {kassay_start + (int64_t)kassay_offset * kassay_element_bytes, kassay_element_bytes};
    }
};

static inline kassay_buffer kassay_buffer_of(const kassay_problem* kassay_given, const char* kassay_name, int64_t kassay_bytes) {
    return {(char*)kassay_data(kassay_given, kassay_name), kassay_bytes};
}

// A case's real number comes among the sizes, as its bits.
static inline double kassay_real_of(const kassay_problem* kassay_given, const char* kassay_name) {
    const int64_t kassay_bits = kassay_size_of(kassay_given, kassay_name);
    double kassay_value;
    memcpy(&kassay_value, &kassay_bits, sizeof kassay_value);
    return kassay_value;
}

static const char* kassay_last_error();

template <class KassayWork>
static const char* kassay_attempt(KassayWork kassay_work) {
    static std::string kassay_thrown;
    try {
        kassay_work();
    } catch (const std::exception& kassay_exception) {
        return (kassay_thrown = kassay_exception.what()).c_str();
    }
    return kassay_last_error();
}

#define KASSAY_DEFINE_ARM(KassayStream)                                                                \
    const char* kassay_setup(const kassay_problem* kassay_given, void** kassay_state) {                \
        kassay_arm* kassay_self = new kassay_arm{kassay_given};                                        \
        *kassay_state = kassay_self;                                                                   \
        return kassay_attempt([&] { kassay_self->kassay_prepare((KassayStream)kassay_given->stream); }); \
    }                                                                                                  \
    const char* kassay_launch(void* kassay_state, void* kassay_stream) {                               \
        return kassay_attempt([&] { ((kassay_arm*)kassay_state)->kassay_run((KassayStream)kassay_stream); }); \
    }                                                                                                  \
    void kassay_teardown(void* kassay_state) { delete (kassay_arm*)kassay_state; }
