// What the attention kernels share: their parameters, and which keys a query sees.
//
// A block takes TILE_Q *rows* of one batch and one head of k. The rows run through the
// heads of q that share it, and then through the queries, so a key is read once for all.
#define LOG2_E 1.44269504f
#define GROUP (H / KV_H)
#define ROWS (Q_LEN * GROUP)
#define HEAD(i) (kv_head * GROUP + (m * TILE_Q + (i)) % GROUP)
#define QUERY(i) ((m * TILE_Q + (i)) / GROUP)

#if PIECE
// k and v are pools of pages, and a tile is gathered from pieces of PIECE keys.
#define KV_SHAPE PAGES, KV_H, PAGE
#define KV_LEN (SLOTS * PAGE)
#define WITH_TABLE() global INDEX [B, SLOTS] table,
#define PLACE(key) table.at(batch, (key) / PAGE), kv_head, (key) % PAGE
#define LOAD(tile, x, width) \
  foreach p in TILE_KV / PIECE { \
    key = first + p * PIECE; \
    piece = tile.subspan(PIECE, width).at(p, 0); \
    if (key < stop) \
      copy(piece, KEYS(x, stop - key, width, PLACE(key)).subspan(PIECE, width)); \
    else apply {j, d} in [PIECE, width] piece.at(j, d) = 0.0f; \
  }
#else
#define KV_SHAPE B, KV_H, KV_LEN
#define WITH_TABLE()
#define PLACE(key) batch, kv_head, key
#define LOAD(tile, x, width) \
  copy(tile, KEYS(x, stop, width, PLACE(0)).view(TILE_KV, width).from(first, 0))
#endif
// Nothing beyond these keys is read, so it may hold anything.
#define KEYS(x, count, width, ...) \
  x.view(1, 1, count, width).from(__VA_ARGS__, 0).span_as(count, width)

#if LENGTHS
#define WITH_LENGTHS() global INDEX [B] lengths,
#define LENGTH __to<s64>(lengths.at(batch))
#else
#define WITH_LENGTHS()
#define LENGTH KV_LEN
#endif

// BIAS is added to a score, and minus infinity hides the key. An axis of 1 broadcasts.
#ifdef MASK
#define WITH_MASK() global MASK [MASK_B, MASK_H, MASK_Q, KV_LEN] mask,
#define MASK_AT(head, query, key) \
  mask.at(__min(batch, MASK_B - 1), __min(head, MASK_H - 1), __min(query, MASK_Q - 1), key)
#if ADDITIVE
#define BIAS(head, query, key) __to<f32>(MASK_AT(head, query, key))
#else
#define BIAS(head, query, key) (MASK_AT(head, query, key) ? 0.0f : -inf)
#endif
#else
#define WITH_MASK()
#define BIAS(head, query, key) 0.0f
#endif

#if STATS
#define WITH_STATS() global f32 [B, H, Q_LEN] stats,
#else
#define WITH_STATS()
#endif

#define PARAMETERS \
  global T [B, H, Q_LEN, D] q, global T [KV_SHAPE, D] k, global T [KV_SHAPE, DV] v, \
  global T [B, H, Q_LEN, DV] o, WITH_TABLE() WITH_LENGTHS() WITH_MASK() WITH_STATS() \
  f32 scale, s64 behind, s64 ahead, bool from_end

// A query sees the keys from START up to STOP, around its place on the diagonal.
#define DIAGONAL(query) ((query) + (from_end ? length - Q_LEN : 0))
#define START(query) __max(DIAGONAL(query) - behind, 0)
#define STOP(query) __max(__min(DIAGONAL(query) + ahead + 1, length), 0)
