/* The two plain strategies, in order and at random, on which the model builds. */
#include "search/strategy.h"

#include "base/random.h"

enum {
    MOST_DRAWS = 1 << 20,    /* or skips, without finding a fresh configuration, after which a search gives up */
    DRAWS_IN_SECTION = 1024, /* before another section is picked */
    DRAWS_NEAR = 8,          /* from one taken configuration, before another is picked */
};

static bytes id_key(const config_id *id)
{
    return (bytes){(const char *)id, sizeof *id};
}

static bool is_taken(const search *search, config_id id)
{
    return table_find(&search->taken, id_key(&id)) != NULL;
}

bool search_is_fresh(const search *search, config_id id)
{
    return !is_taken(search, id) && search_space_allows(search->space, id);
}

/* The cursor stays at the configuration that is given, since a model may look at it and take another. */
kiln_status search_walk(config_id *id, bool *found, search *search)
{
    uint64_t end = search->is_listed ? search->listed.count : search->size;
    for (int skips = 0; search->cursor < end && skips < MOST_DRAWS;) {
        *id = search->is_listed ? search->listed.items[search->cursor] : search->cursor;
        if ((*found = search_is_fresh(search, *id)))
            break;
        bool is_refused = !search->is_listed && !is_taken(search, *id);
        search->cursor = is_refused ? search_skip_from(search->space, *id) : search->cursor + 1;
        skips += is_refused;
    }
    return KILN_OK;
}

bool search_is_spent(const search *search)
{
    return search->is_listed ? search->claimed.count >= search->listed.count : search->cursor == search->size;
}

static size_t listed_before(const search *search, config_id id)
{
    size_t low = 0, high = search->listed.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (search->listed.items[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Draws again one of the dimensions that have a bit in `among`. */
static config_id redraw(search *search, config_id id, uint64_t among)
{
    configuration config = search_config_of(search->space, id);
    const search_section *section = &search->space->sections[config.section];
    uint64_t seen = 0;
    size_t chosen = 0;
    for (size_t i = 0; i < section->dimension_count; i++)
        if (among >> i & 1 && random_below(&search->random, ++seen) == 0)
            chosen = i;
    if (seen > 0)
        config.choices[chosen] = (uint32_t)random_below(&search->random, section->dimensions[chosen].count);
    return search_id_of(search->space, &config);
}

static config_id mend(search *search, config_id id)
{
    return redraw(search, id, search_space_blame(search->space, id));
}

/* Draws near a configuration that is known to be allowed. Under a tight limit on a sum or a product, the allowed ones
 * lie close together. */
static bool draw_near_taken(config_id *id, search *search)
{
    for (int draw = 0; draw < DRAWS_IN_SECTION && search->claimed.count > 0; draw++) {
        if (draw % DRAWS_NEAR == 0)
            *id = search->claimed.items[random_below(&search->random, search->claimed.count)];
        *id = mend(search, *id);
        search->draws++;
        if (search_is_fresh(search, *id))
            return true;
    }
    return false;
}

static bool draw_in_section(config_id *id, search *search, size_t section)
{
    uint64_t start = search_section_start(search->space, section),
             end = search_section_start(search->space, section + 1);
    if (search->is_listed) {
        start = listed_before(search, start);
        end = listed_before(search, end);
    }
    for (uint64_t draw = 0; draw < MIN(DRAWS_IN_SECTION, end - start); draw++) {
        bool mends = draw > 0 && search->is_sparse && !is_taken(search, *id);
        uint64_t drawn = mends ? mend(search, *id) : start + random_below(&search->random, end - start);
        *id = search->is_listed ? search->listed.items[drawn] : drawn;
        search->draws++;
        if (search_is_fresh(search, *id))
            return true;
    }
    return false;
}

static size_t draw_section(search *search)
{
    size_t section;
    do
        section = random_below(&search->random, search->space->section_count);
    while (search->space->sections[section].is_closed);
    return section;
}

kiln_status search_draw(config_id *id, bool *found, search *search)
{
    *found = false;
    size_t sections = search->space->section_count;
    size_t rounds = search->is_listed ? 4 * sections : MOST_DRAWS / DRAWS_IN_SECTION;
    for (size_t round = 0; round < rounds && search->size > 0 && !*found; round++)
        *found =
            draw_in_section(id, search, draw_section(search)) || (search->is_sparse && draw_near_taken(id, search));
    return *found || !search->is_listed ? KILN_OK : search_walk(id, found, search);
}

kiln_status search_claim(search *search, config_id id)
{
    if (!is_taken(search, id))
        NEED(table_put(&search->taken, search->arena, id_key(&id), search) &&
             PUSH(search->arena, &search->claimed, id));
    return KILN_OK;
}
