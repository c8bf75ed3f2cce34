// What the attention kernels share: their parameters, and which keys a query sees.
//
// A block takes TILE_Q *rows* of one batch and one head of k. Rows run through the GROUP
// heads of q that share it, and then through the queries, so a key is read once for all.
#define H (KV_H * GROUP)
#define ROWS (Q_LEN * GROUP)
#define HEAD(i) (kv_head * GROUP + (m * TILE_Q + (i)) % GROUP)
#define QUERY(i) ((m * TILE_Q + (i)) / GROUP)
#define ROW(i) batch, HEAD(i), QUERY(i)

// A query sees the keys from START up to STOP, around its place on the diagonal.
#define DIAGONAL(query) ((query) + (from_end ? LENGTH - Q_LEN : 0))
#define REACH(side) __min(side, Q_LEN + KV_LEN)
#define START(query) __max(DIAGONAL(query) - REACH(behind), 0)
#define STOP(query) __max(__min(DIAGONAL(query) + REACH(ahead) + 1, LENGTH), 0)
// The same for a row, counted from the first key of the tile.
#define IN_TILE(key) __to<s32>(__min(__max((key) - first, 0), TILE_KV))
#define LOW(i) IN_TILE(START(QUERY(i)))
#define HIGH(i) IN_TILE(STOP(QUERY(i)))

// LOAD reads zeros from `stop` on, so a cache may hold anything beyond its length.
#define KEYS(x, count, width, key) \
  x.view(1, 1, count, width).from(PLACE(key), 0).span_as(count, width)
#define ONLY(count, width) view(__max(count, 0), width).from(0, 0)
#ifdef PAGE
// k and v are pools of pages, and a tile is gathered from pieces of PIECE keys.
#define KV_SHAPE PAGES, KV_H, PAGE
#define KV_LEN (SLOTS * PAGE)
#define WITH_TABLE() global INDEX [B, SLOTS] table,
#define PAGE_OF(key) table.view(1, 1).from(batch, (key) / PAGE).at(0, 0)
#define PLACE(key) PAGE_OF(key), kv_head, (key) % PAGE
#define LOAD(tile, x, width) \
  foreach p in TILE_KV / PIECE { \
    key = first + p * PIECE; \
    piece = KEYS(x, PIECE, width, key).ONLY(stop - key, width).subspan(PIECE, width); \
    copy(tile.subspan(PIECE, width).at(p, 0), piece); \
  }
#else
#define KV_SHAPE B, KV_H, KV_LEN
#define WITH_TABLE()
#define PIECE 1
#define PLACE(key) batch, kv_head, key
#define LOAD(tile, x, width) \
  copy(tile, KEYS(x, KV_LEN, width, 0).ONLY(stop, width).view(TILE_KV, width).from(first, 0))
#endif

#ifdef INDEX
#define WITH_LENGTHS() global INDEX [B] lengths,
#define LENGTH __min(__to<s64>(lengths.at(batch)), KV_LEN)
#else
#define WITH_LENGTHS()
#define LENGTH KV_LEN
#endif

// BIAS is added to the score of key `first + j`, and minus infinity hides that key.
#ifdef MASK
#define WITH_MASK() global MASK [MASK_B, MASK_H, MASK_Q, KV_LEN] mask,
#define MASK_ROW(i) __min(batch, MASK_B - 1), __min(HEAD(i), MASK_H - 1), __min(QUERY(i), MASK_Q - 1)
#define MASK_AT(i, j) mask.view(1, 1, 1, TILE_KV).from(MASK_ROW(i), first).at(0, 0, 0, j)
#if ADDITIVE
#define BIAS(i, j) __to<f32>(MASK_AT(i, j))
#else
#define BIAS(i, j) (MASK_AT(i, j) ? 0.0f : -inf)
#endif
#else
#define WITH_MASK()
#define BIAS(i, j) 0.0f
#endif
#define BIASED(score, bias) ((bias) == -inf ? -inf : (score) + (bias))

// A sink is one more score in each row of a head, for a key whose value is zero.
#ifdef SINK_TYPE
#define WITH_SINKS() global SINK_TYPE [H] sinks,
#define SINK(i) (split == 0 ? __to<f32>(sinks.at(HEAD(i))) : -inf)
#else
#define WITH_SINKS()
#define SINK(i) -inf
#endif

#if STATS
#define WITH_STATS() global f32 [B, H, Q_LEN] stats,
#define SET_STATS(top, mass, ...) \
  stats.view(1, 1, 1).from(__VA_ARGS__).at(0, 0, 0) = (top) + __log(mass)
#else
#define WITH_STATS()
#define SET_STATS(...)
#endif

// With SPLIT, several blocks share the keys of a row. Each leaves its result, its largest
// score and its sum of exponentials in `parts`, which a last launch merges.
#if SPLIT
#define WITH_PARTS() global f32 [B, H, Q_LEN, PARTS, DV + 2] parts,
#define SPLITS __max(PARTS, 1)
#define RESULT(i) parts.view(1, 1, 1, 1, DV + 2).from(ROW(i), split, 0).span_as(DV + 2)
#define REPORT(i, top, mass) RESULT(i).at(DV) = top; RESULT(i).at(DV + 1) = mass
#else
#define WITH_PARTS()
#define SPLITS 1
#define RESULT(i) o.view(1, 1, 1, DV).from(ROW(i), 0).span_as(DV)
#define REPORT(i, top, mass) SET_STATS(top, mass, ROW(i))
#endif

#define PARAMETERS \
  global T [B, H, Q_LEN, D] q, global T [KV_SHAPE, D] k, global T [KV_SHAPE, DV] v, \
  global T [B, H, Q_LEN, DV] o, \
  WITH_TABLE() WITH_LENGTHS() WITH_MASK() WITH_SINKS() WITH_STATS() WITH_PARTS() \
  f32 scale, s64 behind, s64 ahead, bool from_end

// The rows and the keys of a block.
#define FIND_WORK \
  m = tile / SPLITS; \
  split = tile % SPLITS; \
  rows = __min(TILE_Q, ROWS - m * TILE_Q); \
  lowest = START(QUERY(0)) / PIECE * PIECE; \
  highest = __max(STOP(QUERY(rows - 1)), lowest); \
  share = cdiv(cdiv(highest - lowest, TILE_KV), SPLITS) * TILE_KV; \
  start = lowest + split * share; \
  stop = __min(highest, start + share)
