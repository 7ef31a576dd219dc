-- The largest error in a histogram's bin, counting from 1. The last bin has no limit.
CREATE MACRO bin_limit(bin, histogram) AS if(bin < len(histogram), pow(2, bin - 2), NULL);
