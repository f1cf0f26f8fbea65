/* A module's PTX, decoded once into operations that each run across a warp. */
#pragma once

#include "base/table.h"
#include "cuda/gpu_model.h"
#include "emulator/form.h"
#include "emulator/heap.h"

enum { LANES = GPU_WARP_THREADS, MAX_SLOTS = 32 };

/* A register of every lane of a warp. Bits above the register's type may hold anything. */
typedef struct lanes {
    uint64_t of[LANES];
} lanes;

/* A register's index in its frame or, if negative, the complement of a constant's in the program. */
typedef int32_t slot;
enum { SLOT_SINK, SLOT_STACK, SLOT_CARRY, FIRST_FREE_SLOT };

enum operation_flags {
    FLUSH = 1 << 0,
    SATURATE = 1 << 1,
    FINITE = 1 << 2,
    RELU = 1 << 3,
    KEEP_NAN = 1 << 4,
    XOR_SIGN = 1 << 5,
    INTEGRAL = 1 << 6,
    CARRY_OUT = 1 << 7,
    HIGH = 1 << 8,
    CLAMP = 1 << 9,
    FROM_TOP = 1 << 10,
    POLLS = 1 << 11, /* a loop around it may be waiting for another thread */
    WHOLE_CLUSTER = 1 << 12,
};

enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

typedef enum reduction {
    REDUCE_NONE,
    REDUCE_ADD,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_AND,
    REDUCE_OR,
    REDUCE_XOR,
    REDUCE_INCREMENT,
    REDUCE_DECREMENT,
    REDUCE_EXCHANGE,
} reduction;

/* Parameters and results travel on the stack, as its bytes from `offset`. */
typedef struct stack_item {
    uint32_t offset, size;
} stack_item;

typedef struct signature {
    stack_item *items; /* the results, then the parameters */
    size_t result_count, count;
} signature;

struct operation {
    handler *run;
    slot guard; /* or SLOT_SINK */
    bool guard_negated;
    uint8_t output_count, slot_count; /* of the operands that were given; any further slot reads as zero */
    uint8_t width;                    /* of a vector */

    ptx_type type, source_type; /* the first and the last type among its modifiers */
    ptx_space space;
    uint16_t flags;
    uint8_t relations; /* for which a comparison is true */
    reduction reduction;
    int rounding; /* as <fenv.h> has it */
    int mode;

    struct {
        uint64_t offset, mask;
    } addresses[3]; /* what is added to each base, and which bits of the sum count */
    union {
        const operation **targets; /* of a branch */
        const signature *call;
        struct {
            const struct matrix_operands *matrices;
            uint32_t slice; /* of a wgmma */
        };
    };
    uint32_t target_count;
    const ptx_instruction *origin;
    slot slots[MAX_SLOTS]; /* the operands in order, with vectors spread out */
};

/* A function, decoded. */
typedef struct routine {
    const ptx_function *source;
    const operation *operations;
    uint32_t slot_count, stack_bytes, stack_alignment;
    signature signature;   /* an entry's is in the parameter space */
    LIST(uint32_t) shared; /* the shared variables that it names */

    /* Of an entry. */
    uint32_t *shared_addresses;             /* by the index of the program's `shared` */
    uint32_t shared_bytes, parameter_bytes; /* static shared memory, with the padding that the dynamic needs */
} routine;

/* The first bytes of shared memory are the system's. Cooperative groups use those from RESERVED_SCRATCH on. */
enum { RESERVED_SCRATCH = 256, SHARED_RESERVED = 1024, MAX_STACK_BYTES = 512 << 10 };

typedef struct program {
    ptx_module module;
    const gpu_model *gpu;
    int target;               /* 90 for sm_90a */
    bool has_specific_target; /* it has an `a` or an `f` */
    routine *routines;        /* by the index of the module's functions */
    region **regions;         /* by the index of the module's variables; NULL for a shared one */
    LIST(lanes) constants;
    LIST(const ptx_variable *) shared;
    bool uses_reserved_shared;
} program;

/* Parses and decodes the text, which is copied, and puts its variables on the device until the arena is freed.
 * What the emulator cannot run is refused by name. */
kiln_status program_load(program *program, arena *arena, bytes text, const gpu_model *gpu, int device);

/* The steps of program_load. */

typedef struct program_loader {
    program *program;
    arena *arena, *scratch;
    int device;
    table constants, places; /* a constant's slot by its bits, and a variable's place by its pointer */
    table forms;             /* by an instruction's name, the first that has it */
    table matrices;          /* by an instruction's name, its matrix_operands */
} program_loader;

/* The address of a global or constant variable, or the index of a shared one. */
kiln_status program_place(uint64_t *place, program_loader *loader, const ptx_variable *variable);

kiln_status routine_decode(routine *routine, program_loader *loader);

/* Renumbers the registers so that those which are never live together share a slot. */
kiln_status routine_pack_slots(routine *routine, operation *operations, size_t count);

/* The line is part of the text, which is all that a driver's log holds. */
#define REFUSE(loader, text, ...)                                  \
    (error_set(KILN_ERROR_BAD_FORMAT, (location){0}, __VA_ARGS__), \
     FAIL(KILN_ERROR_BAD_FORMAT, "line %d: %s", ptx_line_of(&(loader)->program->module, (text).data), error_text()))
