-- Equal for hosts on which one driver update had the same `effect`. Any other change has its own id.
CREATE MACRO change_id(host, previous_driver, driver, run_id, time, effect) AS
    md5(if(
        host IS NOT NULL AND previous_driver IS DISTINCT FROM driver,
        to_json([previous_driver, driver, effect::VARCHAR]),
        to_json([run_id, time::VARCHAR])
    ));
