#include "runtime/variable_set.h"

#include "base/lock.h"
#include "base/table.h"
#include "runtime/image.h"
#include "runtime/memory.h"

typedef struct shared_variable {
    variable_facts facts; /* those of the code that it lives in, but `may_be_written` covers all the code */
    CUdeviceptr home;
    const char *difference; /* why some code has one of its own, or NULL */
    bool is_set;

    /* For constant memory. */
    LIST(struct bound_variable *) mirrors;
    char *written; /* what the host last wrote, for mirrors still to come */
    size_t written_size;
    bool is_untracked; /* the home may differ from `written`: its address is out, or a queued copy fills it */
} shared_variable;

typedef struct bound_variable {
    bound_image *image;
    shared_variable *shared; /* NULL where the image has its own */
    CUdeviceptr address;     /* 0 where the linker dropped it */
    atomic_bool is_stale;    /* a mirror whose home may change unseen, so it is copied before each launch */
} bound_variable;

struct variable_set {
    kiln_context *context;
    strings unshared;
    pthread_mutex_t mutex; /* guards the rest, and what they point to */
    arena arena;
    LIST(shared_variable *) variables;
    table by_name; /* and by symbol */
};

kiln_status variable_set_create(variable_set **set, arena *arena, kiln_context *context, strings unshared)
{
    NEED(*set = NEW(arena, variable_set, 1));
    **set = (variable_set){context, unshared, PTHREAD_MUTEX_INITIALIZER};
    NEED(arena_nest(arena, &(*set)->arena));
    return KILN_OK;
}

/* Loading. */

static bool is_unshared(const variable_set *set, const variable_facts *facts)
{
    for (size_t i = 0; i < set->unshared.count && !facts->may_be_written; i++)
        if (string_is(set->unshared.items[i], facts->name))
            return true;
    return false;
}

/* NULL where the two can be one variable. */
static const char *find_difference(const variable_facts *home, const variable_facts *other)
{
    if (home->size != other->size)
        return "its size differs";
    if (home->in_constant_memory != other->in_constant_memory)
        return "its memory space differs";
    if (home->points_into_module || other->points_into_module)
        return "it starts with the address of a function or of constant memory, which differs";
    return digest_equal(home->initial, other->initial) ? NULL : "its initial value differs";
}

static kiln_status fail_on_difference(const char *name, const char *difference, const char *writer)
{
    return FAIL(KILN_ERROR_VARIABLE_MISMATCH,
                "%s `%s`, so it must be one variable in all that is compiled from this source, and %s between two "
                "compiles. In a template, declare it alike in every variant, or make it a `scratch` buffer or a "
                "`constant`. In a module, list the instances in `kernels`",
                writer, name, difference);
}

/* Symbols of static variables may differ between compiles, and two variables of one compile may have one name. */
static shared_variable *find_match(const variable_set *set, const table *taken, const variable_facts *facts)
{
    shared_variable *shared = table_find(&set->by_name, bytes_of(facts->symbol));
    if (!shared && !table_find(taken, bytes_of(facts->name)))
        shared = table_find(&set->by_name, bytes_of(facts->name));
    return shared;
}

/* Finds each variable's match in the set, and which of those are to be relocated. It changes nothing in the set. */
static kiln_status match_variables(relocations *wanted, arena *arena, const bound_image *image)
{
    table taken = {0};
    for (size_t i = 0; i < image->artifact->variables.count; i++) {
        const variable_facts *facts = &image->artifact->variables.items[i];
        shared_variable *shared = image->variables[i].shared = find_match(image->set, &taken, facts);
        NEED(table_put(&taken, arena, bytes_of(facts->name), &image->variables[i]));
        if (!shared)
            continue;
        const char *difference = find_difference(&shared->facts, facts);
        if (!difference && !facts->in_constant_memory)
            NEED(PUSH(arena, wanted, (relocated_variable){facts->symbol, shared->home}));
        difference = difference ? difference : shared->difference;
        if (difference && (facts->may_be_written || shared->facts.may_be_written))
            return fail_on_difference(facts->name, difference, "a kernel may write");
        if (difference && shared->is_set)
            return fail_on_difference(facts->name, difference, "the host has set");
    }
    return KILN_OK;
}

static kiln_status add_home(shared_variable **made, variable_set *set, const variable_facts *facts, CUdeviceptr home)
{
    shared_variable *shared;
    NEED(shared = NEW(&set->arena, shared_variable, 1));
    *shared = (shared_variable){*facts, home};
    NEED(shared->facts.name = arena_string(&set->arena, facts->name));
    NEED(shared->facts.symbol = arena_string(&set->arena, facts->symbol));
    NEED(PUSH(&set->arena, &set->variables, shared));
    NEED(table_put(&set->by_name, &set->arena, bytes_of(facts->symbol), shared));
    if (!table_find(&set->by_name, bytes_of(facts->name)))
        NEED(table_put(&set->by_name, &set->arena, bytes_of(facts->name), shared));
    *made = shared;
    return KILN_OK;
}

static void mark_stale(bound_variable *mirror)
{
    mirror->is_stale = true;
    mirror->image->has_stale_mirror = true;
}

static kiln_status add_mirror(variable_set *set, bound_variable *mirror)
{
    shared_variable *shared = mirror->shared;
    NEED(PUSH(&set->arena, &shared->mirrors, mirror));
    if (shared->is_untracked)
        mark_stale(mirror);
    return memory_write_aside(set->context, mirror->address, (bytes){shared->written, shared->written_size});
}

static void release_image(void *resource)
{
    bound_image *image = resource;
    LOCK(&image->set->mutex);
    for (size_t i = 0; i < image->artifact->variables.count; i++) {
        shared_variable *shared = image->variables[i].shared;
        for (size_t j = 0; shared && j < shared->mirrors.count; j++)
            if (shared->mirrors.items[j] == &image->variables[i])
                shared->mirrors.items[j] = shared->mirrors.items[--shared->mirrors.count];
    }
    if (image->loaded && !image->outlives_owner)
        arena_free(image->loaded);
}

static kiln_status find_own(CUdeviceptr *address, size_t *size, const bound_image *image, const char *symbol)
{
    kiln_context *context = image->set->context;
    BESIDE_CAPTURE(context);
    CUresult result = context->driver.cuModuleGetGlobal(address, size, image->handle, symbol);
    if (result != CUDA_ERROR_NOT_FOUND)
        return context_check(context, result, "cuModuleGetGlobal");
    *address = 0;
    return KILN_OK;
}

static kiln_status join_variable(bound_variable *bound, const variable_facts *facts)
{
    variable_set *set = bound->image->set;
    shared_variable *shared = bound->shared;
    const char *difference = shared ? find_difference(&shared->facts, facts) : NULL;
    if (shared && !difference && !facts->in_constant_memory) {
        bound->address = shared->home;
        shared->facts.may_be_written |= facts->may_be_written;
        return KILN_OK;
    }
    TRY(find_own(&bound->address, &(size_t){0}, bound->image, facts->symbol));
    if (!bound->address || is_unshared(set, facts))
        return KILN_OK;
    if (!shared) {
        bound->image->outlives_owner = true;
        return add_home(&bound->shared, set, facts, bound->address);
    }
    if (!difference)
        return add_mirror(set, bound);
    shared->difference = difference;
    bound->shared = NULL;
    return KILN_OK;
}

static kiln_status load_and_join(bound_image *image, const char *name)
{
    variable_set *set = image->set;
    ARENA(temporary);
    relocations wanted = {0};
    LOCK(&set->mutex);
    TRY(match_variables(&wanted, &temporary, image));
    NEED((image->loaded = NEW(&set->arena, arena, 1)) && arena_nest(&set->arena, image->loaded));
    TRY(image_load(&image->handle, image->loaded, set->context, image->artifact, wanted, name));
    for (size_t i = 0; i < image->artifact->variables.count; i++)
        TRY(join_variable(&image->variables[i], &image->artifact->variables.items[i]));
    return KILN_OK;
}

kiln_status variable_set_load(bound_image *image, arena *arena, variable_set *set, const artifact *artifact,
                              const char *name)
{
    image->artifact = artifact;
    image->set = set;
    if (artifact->variables.count == 0)
        return image_load(&image->handle, arena, set->context, artifact, (relocations){0}, name);
    NEED(image->variables = NEW(arena, bound_variable, artifact->variables.count));
    for (size_t i = 0; i < artifact->variables.count; i++)
        image->variables[i].image = image;
    NEED(arena_defer(arena, release_image, image));
    return load_and_join(image, name);
}

kiln_status bound_image_refresh(const bound_image *image, CUstream stream)
{
    for (size_t i = 0; i < image->artifact->variables.count; i++) {
        const bound_variable *mirror = &image->variables[i];
        if (mirror->is_stale)
            DRIVER(image->set->context, cuMemcpyAsync, mirror->address, mirror->shared->home,
                   image->artifact->variables.items[i].size, stream);
    }
    return KILN_OK;
}

bool bound_image_locate(CUdeviceptr *address, size_t *size, const bound_image *image, const char *name)
{
    for (size_t i = 0; i < image->artifact->variables.count; i++) {
        const variable_facts *facts = &image->artifact->variables.items[i];
        if (string_is(facts->name, name) || string_is(facts->symbol, name)) {
            *size = facts->size;
            return (*address = image->variables[i].address);
        }
    }
    return find_own(address, size, image, name) == KILN_OK && *address;
}

kiln_status variable_set_discover(variable_set *set, const bound_image *image, const char *name)
{
    LOCK(&set->mutex);
    if (table_find(&set->by_name, bytes_of(name)))
        return KILN_OK;
    CUdeviceptr home;
    size_t size;
    TRY(find_own(&home, &size, image, name));
    return home ? add_home(&(shared_variable *){NULL}, set, &(variable_facts){name, name, size}, home) : KILN_OK;
}

/* The host's side. */

kiln_status variable_set_list(variable_infos *list, arena *arena, variable_set *set)
{
    LOCK(&set->mutex);
    *list = (variable_infos){0};
    for (size_t i = 0; i < set->variables.count; i++) {
        const shared_variable *shared = set->variables.items[i];
        const variable_facts *facts = &shared->facts;
        const char *name = table_find(&set->by_name, bytes_of(facts->name)) == shared ? facts->name : facts->symbol;
        if (!shared->difference)
            NEED(PUSH(arena, list, (variable_info){name, facts->size, facts->may_be_written, shared->is_set}));
    }
    return KILN_OK;
}

bool variable_set_has(variable_set *set, const char *name)
{
    LOCK(&set->mutex);
    return table_find(&set->by_name, bytes_of(name));
}

static kiln_status fail_on_name(const variable_set *set, const char *name)
{
    ARENA(temporary);
    builder out = {.arena = &temporary};
    for (size_t i = 0; i < set->variables.count; i++)
        builder_format(&out, "%s%s", i ? ", " : "It has: ", set->variables.items[i]->facts.name);
    bytes list;
    TRY(builder_finish(&out, &list));
    return FAIL(KILN_ERROR_UNKNOWN_VARIABLE, "the source has no __constant__ or __device__ variable `%s`. %s", name,
                list.size > 0 ? list.data : "Declare it outside any function");
}

static kiln_status find_to_copy(shared_variable **found, const variable_set *set, const char *name, size_t size)
{
    const shared_variable *shared = *found = table_find(&set->by_name, bytes_of(name));
    if (!shared)
        return fail_on_name(set, name);
    if (shared->difference)
        return fail_on_difference(name, shared->difference, "the host asks for");
    if (size > shared->facts.size)
        return FAIL(KILN_ERROR_BUFFER_TOO_SMALL,
                    "the variable `%s` has %zu bytes, and %zu were to be copied. Declare it larger, or copy less", name,
                    (size_t)shared->facts.size, size);
    return KILN_OK;
}

static kiln_status keep_for_mirrors(variable_set *set, shared_variable *shared, bytes value)
{
    if (!shared->written)
        NEED(shared->written = NEW(&set->arena, char, shared->facts.size));
    memcpy(shared->written, value.data, value.size);
    shared->written_size = MAX(shared->written_size, value.size);
    return KILN_OK;
}

typedef struct variable_write {
    CUstream stream;
    bytes value;
    bool is_captured, is_taken_now;
} variable_write;

static kiln_status write_one(kiln_context *context, const variable_write *write, CUdeviceptr to)
{
    return write->is_taken_now
               ? memory_write(context, write->stream, write->is_captured, to, write->value)
               : kiln_memory_copy(context, write->stream, (void *)to, write->value.data, write->value.size);
}

kiln_status variable_set_write(variable_set *set, CUstream stream, const char *name, const void *from, size_t size)
{
    kiln_context *context = set->context;
    shared_variable *shared;
    LOCK(&set->mutex);
    TRY(find_to_copy(&shared, set, name, size));
    if (size == 0)
        return KILN_OK;
    variable_write write = {stream, {from, size}, context_is_capturing(context, stream)};
    /* Pinned and device memory are read when the stream gets there. A graph might outlive pinned memory, so under
     * capture its value is taken now, as that of pageable memory always is. */
    memory_kind kind = memory_kind_of(context, from);
    write.is_taken_now = kind == MEMORY_PAGEABLE || (kind == MEMORY_PINNED && write.is_captured);
    shared->is_set = true;
    TRY(write_one(context, &write, shared->home));
    for (size_t i = 0; i < shared->mirrors.count; i++) {
        shared->mirrors.items[i]->image->outlives_owner |= write.is_captured;
        TRY(write_one(context, &write, shared->mirrors.items[i]->address));
    }
    if (!shared->facts.in_constant_memory)
        return KILN_OK;
    shared->is_untracked |= write.is_captured || !write.is_taken_now;
    return shared->is_untracked ? KILN_OK : keep_for_mirrors(set, shared, write.value);
}

kiln_status variable_set_read(variable_set *set, CUstream stream, const char *name, void *to, size_t size)
{
    shared_variable *shared;
    {
        LOCK(&set->mutex);
        TRY(find_to_copy(&shared, set, name, size));
    }
    return kiln_memory_copy(set->context, stream, to, (const void *)shared->home, size);
}

kiln_status variable_set_expose(CUdeviceptr *address, size_t *size, variable_set *set, const char *name)
{
    shared_variable *shared;
    LOCK(&set->mutex);
    TRY(find_to_copy(&shared, set, name, 0));
    shared->is_set = shared->is_untracked = true;
    for (size_t i = 0; i < shared->mirrors.count; i++)
        mark_stale(shared->mirrors.items[i]);
    *address = shared->home;
    if (size)
        *size = shared->facts.size;
    return KILN_OK;
}
