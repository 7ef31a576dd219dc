SELECT 1 AS max_ulp WHERE false;
