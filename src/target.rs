//! What the optimizer knows about the machine, and what the user has asked for.

/// A struct of constants, with the usual value of each.
macro_rules! constants {
    ($(#[$doc:meta])* $name:ident: $ty:ty { $($field:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name { $(pub $field: $ty,)* }

        impl $name {
            const USUAL: $name = $name { $($field: $value,)* };

            pub fn by_name(&mut self) -> Vec<(&'static str, &mut $ty)> {
                vec![$((stringify!($field), &mut self.$field),)*]
            }
        }
    };
}

/// The cycles from one operation to the next, and those until its result.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub issue: f64,
    pub latency: f64,
}

constants! {
    Operations: Timing {
        simple = Timing { issue: 0.33, latency: 1.0 },
        convert = Timing { issue: 0.3, latency: 3.0 },
        vector_convert = Timing { issue: 0.5, latency: 3.0 },
        multiply = Timing { issue: 0.7, latency: 3.0 },
        wide_vector_multiply = Timing { issue: 2.5, latency: 3.0 },
        arithmetic = Timing { issue: 0.5, latency: 4.0 },
        divide = Timing { issue: 4.5, latency: 14.0 },
        integer_divide = Timing { issue: 7.0, latency: 15.0 },
        integer_call = Timing { issue: 1.5, latency: 30.0 },
        math_call = Timing { issue: 20.0, latency: 30.0 },
        vector_call = Timing { issue: 20.0, latency: 40.0 },
        rescue = Timing { issue: 1.0, latency: 0.0 },
    }
}

constants! {
    /// Cycles, unless the name says otherwise, on a recent out-of-order core. They only have to rank loops.
    Timings: f64 {
        load = 0.5,
        scalar_store = 0.6,
        vector_store = 1.0,
        masked_store = 6.0,
        conditional_element = 4.0,
        idle_operand = 0.5, // For making it harmless in the lanes that a test switches off.
        gathered_element = 1.6,
        scattered_element = 2.0,
        strided_load = 1.0, // For each vector that the lanes span.
        strided_store = 2.0,
        transposed_load = 1.0,
        transposed_store = 1.5,
        store_to_load = 7.0,
        overlapping_store_to_load = 20.0,
        masked_store_to_load = 12.0,
        spilled_address = 0.5,
        trip = 0.5,
        loop_start = 12.0,
        unfelt = 0.006, // For each instance of the heaviest statement.
        lone_statement = 2.0, // Besides one for each node.
        miss = 14.0, // For a line that no prefetcher brings in time, with other misses overlapping it.
        misses_overlapped_in_cache = 4.0,
        misses_overlapped_in_tiles = 8.0,
        bytes_per_cycle = 8.0,
        streamed_bytes_per_cycle = 12.0,
        cached_bytes_per_cycle = 24.0,
        written_bytes_factor = 1.5,
        resident_bytes = 16384.0, // Half of a small L1, since real sizes are often larger than the typical ones.
        sliding_window_reuse = 8.0,
        time_tile_reuse = 6.0,
        port_conflict_share = 0.4, // Of the less busy ports' time: they are never all busy.
        stall_share = 0.1, // A chain that only just keeps up stalls now and then.
        waiting_row_share = 0.5,
        idle_block_share = 0.5,
        crowding_share = 0.02, // For each row that needs addresses, and each stream too many.
        decoded_nodes = 700.0, // A loop that is unrolled beyond this leaves the cache of decoded instructions.
        undecoded_factor = 10.0,
        nodes_that_double_time = 2000.0,
    }
}

constants! {
    /// What the price of a whole plan adds, in cycles unless the name says otherwise. `benches/model.rs` fits them.
    Fitted: f64 {
        scalar_factor = 0.8, // Of the cycles that the timings give for a trip: in LLVM's scalar loops,
        vector_factor = 0.85, // in its vector loops,
        steady_factor = 1.0, // and in a kernel.
        wide_factor = 1.3, // The widest vectors have fewer ports or take two turns, and mostly straddle lines.
        tested_scatter_factor = 3.0, // With a store under a test on data, to cells that are not neighbours.
        waiting_factor = 0.8,
        window_nodes = 78.0, // So much of a sweep overlaps the one before.
        scalar_start = 3.8,
        vector_start = 9.0,
        left_over_share = 1.2, // Of a vector's lanes, what LLVM leaves to a scalar loop.
        taken_share = 0.15, // How often a test on data holds.
        guessed_choice = 1.5, // What one that has become a branch loses on average.
        sweep_start = 8.0,
        border_start = 7.5,
        border_statement = 1.0,
        mask = 0.4,
        slow_masked_store = 5.0,
        lane_without_mask = 0.75,
        rare_part = 1.0,
        packed_vector = 5.0,
        buffers = 400.0,
        guard = 50.0,
        guarded_array = 6.0,
        checked_row = 40.0,
        column_miss = 16.0,
        scattered_line = 9.0,
        unfollowed_rows = 64.0,
        memory_factor = 1.0,
        byte_once = 0.04,
        l2_share = 0.05, // Of the cost of data from memory.
        cached_share = 0.2, // Of what the search counts for data that tiles keep in a cache.
        l3_share = 0.18,
        l3_kibibytes = 8192.0,
    }
}

constants! {
    /// Counts that suit such a core and its caches.
    Capacities: i64 {
        line_bytes = 64,
        cache_way_lines = 8, // Rows with a multiple of this length fall into few sets.
        address_registers = 10,
        spare_vector_registers = 2,
        prefetched_streams = 8,
        rows_at_ease = 4, // Of a stencil whose data is in the cache.
        llvm_vector_bytes = 32, // What LLVM's own vectorizer uses at most,
        llvm_interleave = 4, // and how many vectors a trip of a long loop,
        llvm_interleaved_nodes = 100, // unless it has more operations than this.
        short_loop = 64, // So few trips are neither interleaved nor tiled.
        prefetched_run = 32,
        rows_in_l1 = 16,
        run_bytes = 8192, // Of a tile along which all accesses run,
        runs_together = 16, // and across it.
        square_tile_bytes = 512,
        row_panel = 1200,
        row_panel_of_thread = 168,
        least_panel_depth = 256,
        steps_on_a_line = 64, // Of time tiles.
        steps_on_a_plane = 32,
        rows_of_a_plane = 8,
        steps_in_space = 4,
        rows_in_space = 16,
        least_skewed_run = 96,
        skewed_run_unit = 32,
        sunk_tile = 192,
        fused_packed_rows = 192,
        fused_panel_share = 512, // L2 over the bytes of one row of a panel.
        streamed_cells = 20_000, // An array of more is large.
        fused_rows = 16,
        fused_run_bytes = 4096,
        fused_chain = 512,
        streamed_rows = 8,
        streamed_run = 1024,
        thread_rows = 32,
        thread_lanes = 256,
        pack_bytes = 4 << 20,
        skipped_nodes = 12, // So many under one test on data are worth a branch.
        window_trips = 8, // Of the loop over a filter's taps.
        short_trips = 4, // Of one loop, in the shapes for which a second version is sought.
        least_cycles = 2000, // A quicker nest would feel the call and the choice.
        least_fixed_cycles = 6000, // One that is never slower is not worth the time to compile.
        least_cycles_once = 3_000_000, // Nor is a millisecond in the whole run.
        thread_instances = 150_000, // So many pay for threads,
        packed_thread_instances = 1_500_000, // or so many where each has buffers.
        fork_instances = 20_000, // The least for each start of the threads.
    }
}

constants! {
    /// A data-centre GPU behind PCIe, in the CPU's cycles. These are cautious estimates from data sheets, and no fit.
    GpuTimings: f64 {
        visit = 1_500_000.0, // For taking memory and giving it back.
        launch = 15_000.0,
        sent_bytes_per_cycle = 2.5,
        fetched_bytes_per_cycle = 1.25, // Through a mirror in fresh pages.
        bytes_per_cycle = 400.0,
        sector_bytes = 32.0, // What a thread takes from memory at least.
        cached_share = 0.25, // Of the bytes of an operand that other threads read too.
        time_tile_share = 0.4,
        operations_per_cycle = 1500.0,
        access_operations = 2.0,
        division_factor = 20.0,
        issue_cycles = 4.0, // Of one thread: between independent operations,
        operation_latency = 12.0, // between dependent ones,
        load_latency = 400.0, // and for a load, with a few of them overlapping.
        rival_threads = 8.0, // What the CPU gains under `-hedra-parallel`.
        size_factor = 6.0, // Of the trips in a nest that is worth a GPU, over the typical ones.
        longest_copy = 4e9, // More would not fit.
    }
}

constants! {
    /// Counts that suit such a GPU.
    GpuShapes: i64 {
        threads = 256, // Of a block.
        threads_in_a_row = 64,
        threads_with_loops = 64, // Where there is one parallel loop, around others.
        streamed_copies = 4, // The points of a thread without loops, whose loads then overlap.
        held_bytes = 256, // In the registers of a thread.
        jammed_nodes = 512,
        vector_bytes = 16,
        staged_trips = 16,
        shared_bytes = 48 << 10,
        team_threads = 512,
        team_row = 128,
        diamond_on_a_line = 512,
        diamond_on_a_plane = 16,
        run_on_a_plane = 512,
        diamond_in_space = 8,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    pub l1_bytes: i64,
    pub l2_bytes: i64,
    /// What one division can take at the cost of a scalar one.
    pub divider_bytes: i64,
    pub operations: Operations,
    pub timings: Timings,
    pub fitted: Fitted,
    pub capacities: Capacities,
    pub gpu: GpuTimings,
    pub gpu_shapes: GpuShapes,
}

const KIB: i64 = 1024;

/// The data caches of one core, by the start of LLVM's name for the CPU. LLVM's own figures are not the real ones.
const CACHES: [(&str, i64, i64); 19] = [
    ("znver5", 48, 1024),
    ("znver4", 32, 1024),
    ("znver", 32, 512),
    ("skylake-avx512", 32, 1024),
    ("cascadelake", 32, 1024),
    ("cooperlake", 32, 1024),
    ("icelake-server", 48, 1280),
    ("icelake", 48, 512),
    ("rocketlake", 48, 512),
    ("tigerlake", 48, 1280),
    ("alderlake", 48, 1280),
    ("raptorlake", 48, 2048),
    ("meteorlake", 48, 2048),
    ("sapphirerapids", 48, 2048),
    ("emeraldrapids", 48, 2048),
    ("graniterapids", 48, 2048),
    ("x86-64-v4", 32, 1024),
    ("neoverse", 64, 1024),
    ("apple", 128, 2048),
];

impl Target {
    /// Whether a load or a store can leave out elements of this size at little cost.
    pub fn has_masks(&self, bytes: i64, for_stores: bool) -> bool {
        self.vector_bytes >= 32 && (self.vector_registers > 16 || bytes >= 4 && !for_stores)
    }

    /// The lanes of a vector whose widest values have this size.
    pub fn lanes(&self, bytes: i64) -> i64 {
        (self.vector_bytes / bytes).clamp(2, 32)
    }

    /// A CPU that the table lacks gets caches that nearly all have.
    pub fn new(cpu: &str, vector_bytes: i64, vector_registers: i64) -> Target {
        let (l1, l2) =
            CACHES.iter().find(|known| cpu.starts_with(known.0)).map_or((32, 256), |known| (known.1, known.2));
        Target {
            vector_bytes,
            vector_registers,
            l1_bytes: l1 * KIB,
            l2_bytes: l2 * KIB,
            divider_bytes: if cpu.starts_with("znver") && cpu != "znver1" { 32 } else { 16 },
            operations: Operations::USUAL,
            timings: Timings::USUAL,
            fitted: Fitted::USUAL,
            capacities: Capacities::USUAL,
            gpu: GpuTimings::USUAL,
            gpu_shapes: GpuShapes::USUAL,
        }
    }
}

/// How to depart from the cost model's choice, for a version that is to be timed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variation {
    /// So many cheaper shapes of a kernel are passed over.
    pub rank: u8,
    /// Its block is smaller if this is negative, and larger if it is positive.
    pub block: i8,
    /// Tiles are doubled so many times.
    pub tiles: i8,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub target: Target,
    /// What the original loops are compiled for.
    pub original: Target,
    /// Whether the versions can be timed against each other as the program runs.
    pub trials: bool,
    /// Whether the nest runs no more than a few times in the life of the program.
    pub runs_once: bool,
    /// What the original does beyond the SCoP, as a share of that.
    pub surplus: f64,
    /// Transform whatever is legal, with no test of profit.
    pub always: bool,
    /// Tiles of a few iterations, so that small tests cross every border.
    pub small_tiles: bool,
    pub threads: bool,
    /// Whether the code may allocate buffers.
    pub heap: bool,
    /// With one, there is a single version, whether it is expected to gain or not.
    pub variation: Option<Variation>,
}

impl Settings {
    /// A tile size near the one wanted that is a multiple of `unit`.
    pub fn tile(&self, wanted: i64, unit: i64) -> i64 {
        let doublings = self.variation.map_or(0, |own| own.tiles);
        let wanted = if doublings < 0 { (wanted >> -doublings).max(2) } else { wanted << doublings };
        match (self.small_tiles, unit) {
            (true, 1) => wanted.min(5),
            (true, _) => 2 * unit,
            (false, _) => (wanted / unit).max(1) * unit,
        }
    }
}
