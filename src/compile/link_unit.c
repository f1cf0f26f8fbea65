#include "compile/link_unit.h"

#include "base/codec.h"
#include "cuda/cubin.h"
#include "cuda/fatbin.h"
#include "ptx/symbol.h"
#include <elf.h>
#include <stdlib.h>

#define HOW_TO_COMPILE "Compile it with `nvcc -dc` or -rdc=true"

static kiln_status list_cubin_symbols(link_unit *unit, arena *arena)
{
    Elf64_Ehdr header;
    cubin_symbols all = {0};
    get_raw(&(reader){unit->cubin}, &header, sizeof header);
    if (unit->cubin.size < sizeof header || cubin_extent(unit->cubin.data).size > unit->cubin.size)
        return FAIL(KILN_ERROR_BAD_FORMAT, "it is cut short");
    if (header.e_type != ET_REL)
        return FAIL(KILN_ERROR_LINK, "it is a whole program, with nothing left to link. " HOW_TO_COMPILE);
    TRY(cubin_list_symbols(&all, arena, unit->cubin));
    for (const cubin_symbol *symbol = all.items; symbol < all.items + all.count; symbol++) {
        linkage linkage = symbol->section.size == 0      ? LINKAGE_UNDEFINED
                          : symbol->binding == STB_LOCAL ? LINKAGE_LOCAL
                          : symbol->binding == STB_WEAK  ? LINKAGE_WEAK
                                                         : LINKAGE_GLOBAL;
        NEED(PUSH(arena, &unit->symbols, (ptx_symbol){symbol->name, linkage}));
    }
    return KILN_OK;
}

static kiln_status add_unit(link_units *units, arena *arena, link_unit unit)
{
    if (unit.ptx.size > 0) {
        unit.ptx = bytes_of(unit.ptx.data);
        TRY(ptx_list_symbols(&unit.symbols, arena, unit.ptx));
    } else if (unit.cubin.size > 0) {
        TRY(list_cubin_symbols(&unit, arena));
    }
    NEED(PUSH(arena, units, unit));
    return KILN_OK;
}

/* 0 for code that cannot run there; else higher for code that is nearer to the GPU. */
static int merit_of(const fatbin_entry *entry, int gpu)
{
    int own = entry ? entry->compute_capability : 0;
    bool needs_same_major = entry && (entry->kind == FATBIN_CUBIN || entry->suffix);
    if (!entry || own > gpu || (needs_same_major && own / 10 != gpu / 10) || (entry->suffix == 'a' && own != gpu))
        return 0;
    return 2 * own + (entry->suffix != '\0');
}

static const fatbin_entry *best_entry(const fatbin *fatbin, fatbin_kind kind, int gpu)
{
    const fatbin_entry *best = NULL;
    for (const fatbin_entry *entry = fatbin->entries.items; entry < fatbin->entries.items + fatbin->entries.count;
         entry++)
        if (entry->kind == kind && merit_of(entry, gpu) > merit_of(best, gpu))
            best = entry;
    return best;
}

static kiln_status read_fatbins(link_units *units, arena *arena, link_unit like, bytes rest, const char *target)
{
    int gpu = (int)strtol(target + strcspn(target, "0123456789"), NULL, 10);
    while (rest.size > 0) {
        fatbin fatbin;
        link_unit unit = like;
        TRY(fatbin_take(&fatbin, arena, &rest));
        const fatbin_entry *ptx = best_entry(&fatbin, FATBIN_PTX, gpu), *cubin = best_entry(&fatbin, FATBIN_CUBIN, gpu);
        if (best_entry(&fatbin, FATBIN_LTO_IR, gpu))
            unit.lto_ir = fatbin.whole;
        /* PTX can be checked and emulated, but that of an earlier GPU may be other code. */
        if (ptx && merit_of(ptx, gpu) >= merit_of(cubin, gpu))
            TRY(fatbin_unpack(&unit.ptx, arena, ptx));
        else if (cubin)
            TRY(fatbin_unpack(&unit.cubin, arena, cubin));
        else if (unit.lto_ir.size == 0)
            return FAIL(KILN_ERROR_UNKNOWN_ARCHITECTURE, "it has no code for %s. Compile it with -arch=%s", target,
                        target);
        TRY(add_unit(units, arena, unit));
    }
    return KILN_OK;
}

static kiln_status read_file(link_units *units, arena *arena, link_unit unit, bytes file, const char *target)
{
    code_format format = code_format_of(file);
    if (format == FORMAT_OBJECT) {
        bytes fatbins = elf_find_section(file, "__nv_relfatbin");
        if (fatbins.size == 0 && !unit.is_optional)
            return FAIL(KILN_ERROR_LINK, "it has no relocatable device code. " HOW_TO_COMPILE);
        return read_fatbins(units, arena, unit, fatbins, target);
    }
    if (format == FORMAT_FATBIN)
        return read_fatbins(units, arena, unit, file, target);
    if (format == FORMAT_ARCHIVE || (format == FORMAT_TEXT && unit.is_optional))
        return KILN_OK;
    *(format == FORMAT_CUBIN ? &unit.cubin : format == FORMAT_LTO_IR ? &unit.lto_ir : &unit.ptx) = file;
    return add_unit(units, arena, unit);
}

static kiln_status read_archive(const char **path, link_units *units, arena *arena, bytes file, const char *target)
{
    const char *own_path = *path;
    for (archive archive = {file};; *path = own_path) {
        bytes name, member;
        TRY(archive_take(&name, &member, &archive));
        if (name.size == 0)
            return KILN_OK;
        NEED(*path = arena_format(arena, "%s(%.*s)", own_path, BYTES_ARGS(name)));
        NEED(member.data = arena_copy(arena, member.data, member.size)); /* for its alignment */
        TRY(read_file(units, arena, (link_unit){*path, .is_optional = true}, member, target));
    }
}

kiln_status link_units_read(link_units *units, arena *arena, const char *path, bytes file, const char *target)
{
    kiln_status status = code_format_of(file) == FORMAT_ARCHIVE
                             ? read_archive(&path, units, arena, file, target)
                             : read_file(units, arena, (link_unit){path}, file, target);
    if (status == KILN_OK || status == KILN_ERROR_OUT_OF_MEMORY)
        return status;
    return FAIL_AT(status == KILN_ERROR_UNKNOWN_ARCHITECTURE ? KILN_ERROR_LINK : status, (location){path},
                   "cannot link this file: %s", error_text());
}

const link_unit *link_units_find(const link_units *units, bytes symbol, linkage linkage)
{
    for (const link_unit *unit = units->items; unit < units->items + units->count; unit++)
        for (size_t i = 0; i < unit->symbols.count; i++)
            if (unit->symbols.items[i].linkage == linkage && bytes_equal(unit->symbols.items[i].name, symbol))
                return unit;
    return NULL;
}

/* "op(float)" */
static kiln_status spell(const char **spelling, arena *arena, bytes symbol)
{
    const char *mangled, *name, *parameters;
    NEED(mangled = arena_copy(arena, symbol.data, symbol.size));
    TRY(symbol_name(&name, arena, mangled));
    TRY(symbol_parameters(&parameters, arena, mangled));
    NEED(*spelling = arena_format(arena, "%s%s", name, parameters ? parameters : ""));
    return KILN_OK;
}

/* The usual causes: it is `static` there, or has other parameters, or only one side says extern "C". */
static kiln_status note_namesakes(const link_units *units, arena *scratch, const char *wanted)
{
    bytes name = {wanted, strcspn(wanted, "(")};
    for (const link_unit *unit = units->items; unit < units->items + units->count; unit++)
        for (const ptx_symbol *symbol = unit->symbols.items; symbol < unit->symbols.items + unit->symbols.count;
             symbol++) {
            const char *found;
            TRY(spell(&found, scratch, symbol->name));
            if (symbol->linkage == LINKAGE_UNDEFINED || !bytes_equal(name, (bytes){found, strcspn(found, "(")}))
                continue;
            error_append("note: %s has `%s`%s", unit->path, found,
                         symbol->linkage == LINKAGE_LOCAL ? ", but it is static, or was compiled without -rdc=true"
                         : !strchr(found, '(') != !strchr(wanted, '(')
                             ? "; say extern \"C\" on both sides or on neither"
                             : "");
        }
    return KILN_OK;
}

kiln_status link_units_fail_undefined(const link_units *units, bytes symbol)
{
    ARENA(scratch);
    const char *spelling;
    TRY(spell(&spelling, &scratch, symbol));
    const link_unit *user = link_units_find(units, symbol, LINKAGE_UNDEFINED);
    for (size_t i = 0; !user && i < units->count; i++)
        user = units->items[i].symbols.count == 0 || i + 1 == units->count ? &units->items[i] : NULL;
    error_set(KILN_ERROR_LINK, (location){user ? user->path : NULL},
              "`%s` is used here, and no linked file defines it. Link the one that does (--link)", spelling);
    TRY(note_namesakes(units, &scratch, spelling));
    return KILN_ERROR_LINK;
}

kiln_status link_units_fail_doubled(const char *path, const char *other_path, bytes symbol)
{
    ARENA(scratch);
    const char *spelling;
    TRY(spell(&spelling, &scratch, symbol));
    return FAIL_AT(KILN_ERROR_LINK, (location){path},
                   "`%s` is defined both here and in %s. Keep one, or make them static or inline", spelling,
                   other_path);
}

/* Which unit first defines, and which first uses, each symbol of those that are linked. */
typedef struct resolution {
    arena *scratch;
    table global, defined, used;
    bool may_use_any; /* a unit's symbols cannot be read */
} resolution;

static kiln_status take_in(resolution *so_far, link_unit *unit)
{
    unit->is_optional = false;
    so_far->may_use_any |= unit->ptx.size + unit->cubin.size == 0;
    for (const ptx_symbol *symbol = unit->symbols.items; symbol < unit->symbols.items + unit->symbols.count; symbol++) {
        const link_unit *other = table_find(&so_far->global, symbol->name);
        if (symbol->linkage == LINKAGE_GLOBAL && other && other != unit)
            return link_units_fail_doubled(unit->path, other->path, symbol->name);
        if (symbol->linkage == LINKAGE_GLOBAL)
            NEED(table_put(&so_far->global, so_far->scratch, symbol->name, unit));
        if (symbol->linkage != LINKAGE_LOCAL)
            NEED(table_put(symbol->linkage == LINKAGE_UNDEFINED ? &so_far->used : &so_far->defined, so_far->scratch,
                           symbol->name, unit));
    }
    return KILN_OK;
}

static bool is_needed(const resolution *so_far, const link_unit *unit)
{
    for (const ptx_symbol *symbol = unit->symbols.items; symbol < unit->symbols.items + unit->symbols.count; symbol++)
        if ((symbol->linkage == LINKAGE_GLOBAL || symbol->linkage == LINKAGE_WEAK) &&
            (so_far->may_use_any || table_find(&so_far->used, symbol->name)) &&
            !table_find(&so_far->defined, symbol->name))
            return true;
    return unit->ptx.size + unit->cubin.size == 0;
}

/* Kiln looks for doubled symbols itself, since nvJitLink only prints them and goes on with one of the two. */
kiln_status link_units_resolve(link_units *units)
{
    ARENA(scratch);
    resolution so_far = {&scratch};
    for (size_t i = 0; i < units->count; i++)
        if (!units->items[i].is_optional)
            TRY(take_in(&so_far, &units->items[i]));
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (link_unit *unit = units->items; unit < units->items + units->count; unit++)
            if (unit->is_optional && is_needed(&so_far, unit)) {
                TRY(take_in(&so_far, unit));
                has_grown = true;
            }
    }
    size_t kept = 0;
    for (size_t i = 0; i < units->count; i++)
        if (!units->items[i].is_optional)
            units->items[kept++] = units->items[i];
    units->count = kept;
    return KILN_OK;
}
