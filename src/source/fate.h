/* What is to become of each declaration. The files behind source/host_code.h share this. */
#pragma once

#include "source/host_code.h"

/* How much of a declaration is left out, because only the host could compile it. */
typedef enum loss { LOSS_NONE, LOSS_BODY, LOSS_WHOLE } loss;

typedef struct fate {
    loss loss;      /* the result of the latest fates_judge */
    loss blamed;    /* the least loss that the compiler's errors call for */
    bool is_needed; /* device code failed without it, so it stays whole */
    bool is_wanted; /* device code may reach it; otherwise it is left out */
    bool is_marked; /* it always stays whole: __global__, __device__ without __host__, or shadowed by a macro */
    bool in_template;
    bool has_host_body; /* its body uses something of the host's, or it is declared __host__ */
    bool is_folded;     /* a `const` that becomes `constexpr` */
    bool is_scope;      /* a class that has lost its body, and lives on as a namespace of its types and constants */
    bool loses_objects; /* a type that stays, without the host's variables that follow its body */
    int filler;         /* for a data member of a host type, its size in pointers; 0 if that is not known */
    uint32_t element;   /* for a `vector<T>` in a template, the place of `T`; else 0 */
} fate;

typedef LIST(uint32_t) declaration_numbers;

/* All that goes by one name, in whatever scope. */
typedef struct entity {
    declaration_numbers declarers; /* members are not among them */
    declaration_numbers members;
    declaration_numbers followers; /* wanted with it: a class's members that are defined outside it, and its friends */
    uint32_t types;                /* how many of its declarations define a type */
    uint32_t imports;              /* and how many are `using std::name;` */
    bool is_class, is_kernel, is_virtual, is_constant, has_primary;
    bool is_called_by_device, is_named_as_scope;
    struct {
        uint32_t lost_types, hollow_types; /* of its `types`, those that go whole, and those that lose their bodies */
        uint32_t mentions;
        bool is_scope, is_reached, is_evaluated, is_named_by_host;
        bool is_probed; /* a template asks whether some class has such a member */
    } now;              /* cleared by each host_code_leave_out */
} entity;

/* An entity's declarations are counted with its declarers first, and then its members. */
static inline size_t entity_declaration_count(const entity *entity)
{
    return entity->declarers.count + entity->members.count;
}

static inline uint32_t entity_declaration(const entity *entity, size_t index)
{
    size_t declarers = entity->declarers.count;
    return index < declarers ? entity->declarers.items[index] : entity->members.items[index - declarers];
}

static inline entity *entity_at(const host_code *host, uint32_t at)
{
    return unit_at(&host->unit, at)->kind == TOKEN_NAME ? table_find(&host->entities, unit_at(&host->unit, at)->text)
                                                        : NULL;
}

static inline bool follows_an_object(const unit *unit, uint32_t at)
{
    return unit_marks(unit, at - 1, ".") || (unit_marks(unit, at - 1, ">") && unit_marks(unit, at - 2, "-"));
}

/* The place of a name that it declares: index 0 is `name`, and the rest are `others`. */
static inline uint32_t declared_name(const declaration *declaration, size_t index)
{
    return index == 0 ? declaration->name : declaration->others.items[index - 1];
}

/* False for a forward declaration, such as `struct pair;`. */
static inline bool defines_a_type(const unit *unit, const declaration *declaration)
{
    return declaration->kind == DECLARATION_CLASS ||
           (declaration->kind == DECLARATION_ALIAS &&
            !unit_is_among(unit, declaration->name - 1, " struct class union "));
}

/* Whether it takes room in its class. */
static inline bool is_data_member(const declaration *declaration)
{
    return declaration->parent != NOWHERE && declaration->kind == DECLARATION_VARIABLE &&
           !(declaration->words & HAS_STATIC);
}

static inline bool is_mutable_variable(const declaration *declaration)
{
    return declaration->kind == DECLARATION_VARIABLE && !is_data_member(declaration) &&
           !(declaration->words & (HAS_CONST | HAS_CONSTEXPR | HAS_DEVICE | HAS_GLOBAL));
}

/* Whether the name that it declares at `at` is a variable that host code may change. A type's body may have such names
 * after it, as in `struct options { ... } settings;`. */
static inline bool declares_mutable(const declaration *declaration, uint32_t at)
{
    bool follows_body = declaration->close > 0 && at > declaration->close && at != NOWHERE;
    return is_mutable_variable(declaration) ||
           (follows_body && declaration->parent == NOWHERE &&
            !(declaration->words & (HAS_TYPEDEF | HAS_CONST | HAS_CONSTEXPR | HAS_DEVICE | HAS_GLOBAL)));
}

/* Sets each `loss`, from the tokens and from what the compiler has said. */
void fates_judge(host_code *host);

/* Marks the declarations of constants and aliases whose name is a macro, so that the compiler refuses them. One of an
 * `int` or a type, at the top level of the main file, is instead taken for the macro's default. */
void fates_keep_shadowed(host_code *host);

/* Whether the token is no part of the source for the device. */
bool fates_lose_token(const host_code *host, uint32_t at);

/* Whether it returns `auto`, and so has no type without its body. */
bool deduces_its_result(const host_code *host, const declaration *function);

kiln_status fates_rewrite(source *device, const host_code *host);
