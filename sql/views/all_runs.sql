-- One row is one stored run, retired or not. Key: run_id.
CREATE VIEW all_runs AS
WITH parsed AS (
    SELECT
        key AS run_id, "at" AS ingested_at, is_retired, is_purged, sequence,
        unnest(json_transform(body, '{
            "dtype": "VARCHAR", "input_set": "VARCHAR", "lane_set": "VARCHAR",
            "set_aside": "BIGINT", "kernels": [{"kernel": "VARCHAR", "lanes": "BIGINT"}],
            "kernel_versions": "MAP(VARCHAR, INTEGER)",
            "provenance": {
                "backend": "VARCHAR", "device": "VARCHAR", "device_type": "VARCHAR",
                "driver": "VARCHAR", "options": "VARCHAR", "host": "VARCHAR",
                "captured_at": "TIMESTAMPTZ", "width": "INTEGER", "form": "VARCHAR",
                "api": "VARCHAR", "language": "VARCHAR", "source_hash": "VARCHAR",
                "source": "VARCHAR", "labels": "MAP(VARCHAR, VARCHAR)",
                "failures": "MAP(VARCHAR, VARCHAR)", "compiler": "VARCHAR", "launch_size": "BIGINT",
                "subnormals": "VARCHAR", "device_profile": "VARCHAR",
                "definitions": "MAP(VARCHAR, VARCHAR)", "computed_in": "VARCHAR"
            },
            "sweep": {
                "range": "VARCHAR", "order": "VARCHAR", "seed": "BIGINT",
                "search_lanes": "BIGINT", "oracle_version": "INTEGER", "adaptive": "BOOLEAN",
                "started_from": "VARCHAR[]"
            }
        }'))
    FROM stored_facts
    WHERE kind = 'run' AND is_first
),

last_arrivals AS (
    SELECT run_id, arg_max(rejected, (arrived_at, arrival_id)) AS rejected
    FROM arrived_runs
    GROUP BY run_id
)

SELECT
    run_id,
    if(provenance.backend = 'reference', 'reference', 'device') AS kind,
    provenance.backend, provenance.device, provenance.device_type, provenance.driver,
    provenance.options, provenance.host, provenance.captured_at, ingested_at,
    provenance.width, provenance.form, provenance.api, provenance.language,
    provenance.compiler, provenance.launch_size, provenance.source_hash, dtype,
    device_model(provenance.device) AS model,
    coalesce(provenance.labels, MAP {}) AS labels,
    len(kernels) AS kernels,
    list_sum([kernel.lanes FOR kernel IN kernels])::BIGINT AS lanes,
    coalesce(rejected, set_aside) AS set_aside, input_set, lane_set,
    coalesce(map_keys(provenance.failures), []) AS failed_kernels,
    provenance.source,
    sweep IS NOT NULL AS is_sweep,
    sweep.range AS sweep_range, sweep.order AS sweep_order, sweep.seed AS sweep_seed,
    sweep.search_lanes AS sweep_search_lanes, sweep.oracle_version AS sweep_oracle_version,
    sweep IS NOT NULL AND (
        sweep.oracle_version < oracle_version() OR true IN [
            coalesce(kernel_versions[k.kernel], 1) < coalesce(raised_kernel_versions()[k.kernel], 1)
            FOR k IN kernels IF provenance.definitions[k.kernel] IS NULL
        ]
    ) AS older_oracle,
    provenance.subnormals, provenance.device_profile,
    sequence, coalesce(provenance.definitions, MAP {}) AS definitions, provenance.computed_in,
    coalesce(sweep.adaptive, false) AS sweep_adaptive,
    coalesce(sweep.started_from, []) AS sweep_started_from,
    is_retired AS retired, is_purged AS purged
FROM parsed
LEFT JOIN last_arrivals USING (run_id)
ORDER BY coalesce(provenance.captured_at, ingested_at), run_id;
