/* Kiln for C++17 and .cu files: handles that own, failures that throw, and launches written as calls.
 *
 * Each member calls one C function, whose header has its contract. An object converts to its C handle,
 * so the rest of the C API takes it as it is: `kiln::check(kiln_transpose(context, ...))`. A descriptor's `size` is
 * filled in here. */
#ifndef KILN_HPP
#define KILN_HPP

#include <kiln/kiln.h>

#include <complex>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <type_traits>

/* Those of <cuda_fp16.h> and <cuda_bf16.h>, which may come later or never. */
// NOLINTBEGIN(bugprone-reserved-identifier): NVIDIA's names
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier)

namespace kiln
{

class error : public std::runtime_error
{
  public:
    explicit error(kiln_status status) : std::runtime_error(kiln_last_error()), status_(status) {}
    kiln_status status() const noexcept { return status_; }

  private:
    kiln_status status_;
};

inline void check(kiln_status status)
{
    if (status != KILN_OK)
        throw error(status);
}

/* KILN_UNKNOWN for anything but a number. */
template <class T> constexpr kiln_type type_of()
{
    using plain = std::remove_cv_t<T>;
    if constexpr (std::is_enum_v<plain>)
        return type_of<std::underlying_type_t<plain>>();
    else if constexpr (std::is_same_v<plain, bool>)
        return KILN_BOOL;
#ifdef __FLT16_MANT_DIG__
    else if constexpr (std::is_same_v<plain, _Float16>)
        return KILN_F16;
#endif
    else if constexpr (std::is_integral_v<plain> && std::is_signed_v<plain>)
        return sizeof(T) == 1 ? KILN_I8 : sizeof(T) == 2 ? KILN_I16 : sizeof(T) == 4 ? KILN_I32 : KILN_I64;
    else if constexpr (std::is_integral_v<plain>)
        return sizeof(T) == 1 ? KILN_U8 : sizeof(T) == 2 ? KILN_U16 : sizeof(T) == 4 ? KILN_U32 : KILN_U64;
    else
        return std::is_same_v<plain, float>                  ? KILN_F32
               : std::is_same_v<plain, __half>               ? KILN_F16
               : std::is_same_v<plain, __nv_bfloat16>        ? KILN_BF16
               : std::is_same_v<plain, double>               ? KILN_F64
               : std::is_same_v<plain, std::complex<float>>  ? KILN_C64
               : std::is_same_v<plain, std::complex<double>> ? KILN_C128
                                                             : KILN_UNKNOWN;
}

namespace detail
{

template <class Handle, void (*destroy)(Handle *)> class owner
{
  public:
    operator Handle *() const noexcept { return handle_.get(); }

  protected:
    struct deleter {
        void operator()(Handle *handle) const noexcept { destroy(handle); }
    };
    // NOLINTNEXTLINE(misc-non-private-member-variables-in-classes): each derived constructor fills it
    std::unique_ptr<Handle, deleter> handle_;
};

/* Of an object that is copied to or from a variable. */
template <class T> constexpr size_t copied_size()
{
    static_assert(std::is_trivially_copyable_v<T>, "a variable is copied as bytes: give an array, not a container");
    return sizeof(T);
}

template <class Desc> Desc sized(Desc desc)
{
    desc.size = sizeof desc;
    return desc;
}

/* The type of an element, or of its lanes. */
template <class T> constexpr kiln_type element_of()
{
    using plain = std::remove_cv_t<std::remove_all_extents_t<T>>;
    return std::is_same_v<plain, __half2>          ? KILN_F16
           : std::is_same_v<plain, __nv_bfloat162> ? KILN_BF16
                                                   : type_of<plain>();
}

template <class T> constexpr bool is_record = std::is_class_v<T> &&element_of<T>() == KILN_UNKNOWN;

template <class T, class... Extents>
kiln_array make_array(T *data, size_t element_size, kiln_place place, Extents... shape)
{
    static_assert(sizeof...(shape) <= KILN_MAX_RANK, "too many axes");
    return {const_cast<std::remove_cv_t<T> *>(data),
            is_record<T> ? KILN_STRUCT : element_of<T>(),
            element_size,
            place,
            false,
            sizeof...(shape),
            {static_cast<int64_t>(shape)...}};
}

} // namespace detail

class context : public detail::owner<kiln_context, kiln_context_destroy>
{
  public:
    explicit context(kiln_context_desc desc = {})
    {
        kiln_context *made;
        desc = detail::sized(desc);
        check(kiln_context_create(&made, &desc));
        handle_.reset(made);
    }
    const kiln_device_info &device() const { return *kiln_context_get_device(*this); }
    void wait(kiln_stream stream = nullptr) const { check(kiln_stream_wait(*this, stream)); }
};

/* Device memory for `count` elements. As an argument it is its pointer. */
template <class T> class buffer
{
  public:
    buffer(kiln_context *context, size_t count) : data_(nullptr, deleter{context}), count_(count)
    {
        T *made;
        check(kiln_memory_alloc(&made, context, count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T)));
        data_.reset(made);
    }
    T *data() const noexcept { return data_.get(); }
    size_t size() const noexcept { return count_; }
    void write(const T *from, kiln_stream stream = nullptr) { copy(data(), from, stream); }
    void read(T *to, kiln_stream stream = nullptr) const { copy(to, data(), stream); }

  private:
    void copy(T *to, const T *from, kiln_stream stream) const
    {
        check(kiln_memory_copy(data_.get_deleter().context, stream, to, from, count_ * sizeof(T)));
    }
    struct deleter {
        // NOLINTNEXTLINE(misc-non-private-member-variables-in-classes): an aggregate, private to the buffer
        kiln_context *context;
        void operator()(T *data) const noexcept { kiln_memory_free(context, data); }
    };
    std::unique_ptr<T, deleter> data_;
    size_t count_;
};

/* KILN_ARRAY, KILN_IN, KILN_OUT and KILN_INOUT. */
template <class T, class... Extents> kiln_array array(T *data, Extents... shape)
{
    if constexpr (detail::is_record<T>)
        return detail::make_array(data, sizeof(T), KILN_ON_DEVICE, shape...);
    else
        return detail::make_array(data, 0, KILN_ON_DEVICE, shape...);
}
template <class T, class... Extents> kiln_array in(const T *data, Extents... shape)
{
    return detail::make_array(data, sizeof(T), KILN_HOST_IN, shape...);
}
template <class T, class... Extents> kiln_array out(T *data, Extents... shape)
{
    static_assert(!std::is_const_v<T>, "an output is written");
    return detail::make_array(data, sizeof(T), KILN_HOST_OUT, shape...);
}
template <class T, class... Extents> kiln_array inout(T *data, Extents... shape)
{
    static_assert(!std::is_const_v<T>, "an output is written");
    return detail::make_array(data, sizeof(T), KILN_HOST_INOUT, shape...);
}

namespace detail
{

/* What is passed for an argument: itself, unless it stands for a pointer. */
template <class T> const T &passed(const T &value)
{
    return value;
}
template <class T> T *passed(const buffer<T> &value)
{
    return value.data();
}
template <class T, size_t N> const T *passed(const T (&value)[N])
{
    return value;
}
inline void *passed(std::nullptr_t)
{
    return nullptr;
}

/* A buffer of structs goes as an array, which has the size of each. A contract gives its shape. */
template <bool has_contract, class T> decltype(auto) described(const T &value)
{
    return passed(value);
}
template <bool has_contract, class T, class = std::enable_if_t<is_record<T>>>
kiln_array described(const buffer<T> &value)
{
    kiln_array structs = array(value.data(), value.size());
    structs.rank = has_contract ? -1 : 1;
    return structs;
}

template <class T> kiln_arg tag(const T &value)
{
    static_assert(std::is_trivially_destructible_v<T>, "a kernel's argument is copied as bytes");
    if constexpr (std::is_pointer_v<T>)
        return {KILN_POINTER, element_of<std::remove_pointer_t<T>>(), sizeof(void *), &value, nullptr};
    else if constexpr (std::is_same_v<T, kiln_array> || std::is_same_v<T, kiln_view>)
        return {KILN_SHAPED, KILN_UNKNOWN, sizeof value, &value, nullptr};
    else
        return {type_of<T>() == KILN_UNKNOWN ? KILN_STRUCT : type_of<T>(), KILN_UNKNOWN, sizeof value, &value, nullptr};
}

/* A finished argument, such as one from kiln_integers, stays as it is. */
inline kiln_arg tag(const kiln_arg &arg)
{
    return arg;
}

template <class T> struct named_value {
    const char *name;
    T value;
};
template <class T> kiln_arg tag(const named_value<T> &named)
{
    kiln_arg arg = tag(named.value);
    arg.name = named.name;
    return arg;
}

} // namespace detail

/* KILN_NAMED. */
template <class T> auto named(const char *name, const T &value)
{
    return detail::named_value<std::decay_t<decltype(detail::passed(value))>>{name, detail::passed(value)};
}

/* It belongs to its module. */
class kernel
{
  public:
    explicit kernel(kiln_kernel *handle) : handle_(handle) {}
    operator kiln_kernel *() const noexcept { return handle_; }
    const kiln_kernel_info &info() const { return *kiln_kernel_get_info(handle_); }

    template <class... Args> void launch(const kiln_launch_desc &desc, const Args &...args) const
    {
        launch_tagged(detail::sized(desc), {detail::tag(detail::described<false>(args))...});
    }

  private:
    void launch_tagged(const kiln_launch_desc &desc, std::initializer_list<kiln_arg> args) const
    {
        check(kiln_kernel_launch(handle_, &desc, args.begin(), args.size()));
    }
    kiln_kernel *handle_;
};

/* The commonest launches; set a kiln_launch_desc's other fields for the rest. */
inline kiln_launch_desc threads(kiln_dim threads, kiln_dim block = {}, kiln_stream stream = nullptr)
{
    kiln_launch_desc desc{};
    desc.threads = threads, desc.block = block, desc.stream = stream;
    return desc;
}
inline kiln_launch_desc grid(kiln_dim grid, kiln_dim block, size_t shared_bytes = 0, kiln_stream stream = nullptr)
{
    kiln_launch_desc desc{};
    desc.grid = grid, desc.block = block, desc.shared_bytes = shared_bytes, desc.stream = stream;
    return desc;
}

class module : public detail::owner<kiln_module, kiln_module_destroy>
{
  public:
    module(kiln_context *context, kiln_module_desc desc) { create(context, desc); }
    module(kiln_context *context, const char *source)
    {
        kiln_module_desc desc{};
        desc.source = source;
        create(context, desc);
    }
    const kiln_module_info &info() const { return *kiln_module_get_info(*this); }
    kernel get_kernel(const char *name) const
    {
        kiln_kernel *found;
        check(kiln_module_get_kernel(&found, *this, name));
        return kernel(found);
    }
    template <class T> void write(const char *variable, const T &from, kiln_stream stream = nullptr)
    {
        check(kiln_module_write(*this, stream, variable, &from, detail::copied_size<T>()));
    }
    template <class T> void read(const char *variable, T &to, kiln_stream stream = nullptr) const
    {
        check(kiln_module_read(*this, stream, variable, &to, detail::copied_size<T>()));
    }

  private:
    void create(kiln_context *context, kiln_module_desc desc)
    {
        kiln_module *made;
        desc = detail::sized(desc);
        check(kiln_module_create(&made, context, &desc));
        handle_.reset(made);
    }
};

/* A kiln_template. `template` itself is a keyword. */
class kernel_template : public detail::owner<kiln_template, kiln_template_destroy>
{
  public:
    kernel_template(kiln_context *context, kiln_template_desc desc)
    {
        kiln_template *made;
        desc = detail::sized(desc);
        check(kiln_template_create(&made, context, &desc));
        handle_.reset(made);
    }
    template <class T> void set_constant(const char *name, const T &from)
    {
        check(kiln_template_set_constant(*this, name, &from, detail::copied_size<T>()));
    }
    template <class T> void write(const char *variable, const T &from, kiln_stream stream = nullptr)
    {
        check(kiln_template_write(*this, stream, variable, &from, detail::copied_size<T>()));
    }
    template <class T> void read(const char *variable, T &to, kiln_stream stream = nullptr) const
    {
        check(kiln_template_read(*this, stream, variable, &to, detail::copied_size<T>()));
    }
    template <class... Args> void run(kiln_stream stream, const Args &...args) const
    {
        run_tagged(stream, {detail::tag(detail::described<true>(args))...});
    }

  private:
    void run_tagged(kiln_stream stream, std::initializer_list<kiln_arg> args) const
    {
        check(kiln_template_run(*this, stream, args.begin(), args.size()));
    }
};

} // namespace kiln

#endif
