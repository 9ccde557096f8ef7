"""From values to small integer codes: quantile sketches, category dictionaries and cuts."""
